#include "host/object/elf_symbols.h"

static SymbolBinding binding_of(const GElf_Sym *symbol)
{
    switch (GELF_ST_BIND(symbol->st_info)) {
    case STB_GLOBAL:
        return BINDING_GLOBAL;
    case STB_WEAK:
        return BINDING_WEAK;
    default:
        return BINDING_LOCAL;
    }
}

static bool names_code(const GElf_Sym *symbol, const char *name)
{
    const unsigned type = GELF_ST_TYPE(symbol->st_info);
    if (type != STT_NOTYPE)
        return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
    /* Labels count, but for hidden ones and ARM's $a, $t, $x and $d, which mark kinds of bytes. */
    const unsigned visibility = GELF_ST_VISIBILITY(symbol->st_other);
    return name[0] != '$' && visibility != STV_HIDDEN && visibility != STV_INTERNAL;
}

static void add_symbol(SymbolTable *table, const Image *image, const GElf_Sym *symbol,
                       const char *name)
{
    const GElf_Shdr *section = &image->sections[symbol->st_shndx].header;
    if (!(section->sh_flags & SHF_EXECINSTR) || !names_code(symbol, name))
        return;
    uint64_t start = symbol->st_value + (image->header.e_type == ET_REL ? section->sh_addr : 0);
    if (image->arch == ARCH_ARM)
        start &= ~(uint64_t)1; /* the mark of a Thumb function */
    if (start - section->sh_addr >= section->sh_size)
        return;
    const uint64_t size =
        symbol->st_size ? symbol->st_size : section->sh_addr + section->sh_size - start;
    symbols_add(table, (SymbolEntry){.start = start,
                                     .name = name,
                                     .size = (uint32_t)MIN(size, UINT32_MAX),
                                     .binding = (uint8_t)binding_of(symbol),
                                     .is_open_ended = !symbol->st_size});
}

static void add_section(SymbolTable *table, const Image *image, const Section *section)
{
    if (!section || section->header.sh_link >= image->section_count)
        return;
    Elf_Data *symbols = elf_getdata(section->handle, NULL);
    const Cursor names = image_section_bytes(image, &image->sections[section->header.sh_link]);
    if (!symbols || !cursor_left(&names) || names.end[-1] != '\0')
        return;
    symbols_reserve(table, symbols->d_size / gelf_fsize(image->elf, ELF_T_SYM, 1, EV_CURRENT));
    /* Most functions are missing from .dynsym, so the next symbol there is no bound. */
    const bool needs_size = section->header.sh_type == SHT_DYNSYM;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
        if (symbol.st_name && symbol.st_name < cursor_left(&names) &&
            symbol.st_shndx < MIN(image->section_count, SHN_LORESERVE) &&
            (symbol.st_size || !needs_size))
            add_symbol(table, image, &symbol, (const char *)names.at + symbol.st_name);
}

void elf_symbols_add_symtab(SymbolTable *table, const Image *image)
{
    add_section(table, image, image_section(image, ".symtab"));
}

void elf_symbols_add_dynsym(SymbolTable *table, const Image *image)
{
    add_section(table, image, image_section(image, ".dynsym"));
}
