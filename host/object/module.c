#include "host/object/module.h"

enum {
    UNPLACED_ADDRESS = 1 << 30
};

static const char *file_suffix(const char *name)
{
    static const char *const suffixes[] = {".ko", ".ko.gz", ".ko.xz", ".ko.zst", ".ko.debug"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        if (g_str_has_suffix(name, suffixes[i]))
            return name + strlen(name) - strlen(suffixes[i]);
    return NULL;
}

bool module_is_file_name(const char *name)
{
    return file_suffix(name);
}

char *module_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *start = slash ? slash + 1 : path + (path[0] == '[');
    const char *end = file_suffix(start);
    if (!end)
        end = strchrnul(start, ']');
    return g_strdelimit(g_strndup(start, (gsize)(end - start)), "-", '_');
}

static uint64_t place(Section *section, uint64_t address)
{
    const uint64_t alignment = MAX(section->header.sh_addralign, 1);
    section->header.sh_addr = (address + alignment - 1) / alignment * alignment;
    return section->header.sh_addr + section->header.sh_size;
}

void module_lay_out(Image *image)
{
    image->segments = g_renew(GElf_Phdr, image->segments, image->section_count);
    image->segment_count = 0;
    uint64_t next = 0;
    uint64_t next_unplaced = UNPLACED_ADDRESS;
    bool is_certain = true;
    for (size_t i = 0; i < image->section_count; i++) {
        Section *section = &image->sections[i];
        const GElf_Shdr *header = &section->header;
        if (!(header->sh_flags & SHF_ALLOC))
            continue;
        const bool stays =
            header->sh_flags & SHF_EXECINSTR && !g_str_has_prefix(section->name, ".init");
        /* On ARM the kernel decides the size of these, which moves all that follows. */
        if (strcmp(section->name, ".plt") == 0 || strstr(section->name, "ftrace_trampoline"))
            is_certain = false;
        if (!stays || !is_certain) {
            next_unplaced = place(section, next_unplaced);
            continue;
        }
        next = place(section, next);
        image->segments[image->segment_count++] = (GElf_Phdr){
            .p_type = PT_LOAD,
            .p_offset = header->sh_offset,
            .p_vaddr = header->sh_addr,
            .p_filesz = header->sh_type == SHT_NOBITS ? 0 : header->sh_size,
        };
    }
}

/* How many bytes an absolute relocation fills; zero for the other kinds. */
static size_t relocation_width(Arch arch, uint64_t type)
{
    static const struct {
        Arch arch;
        uint32_t type;
        size_t width;
    } kinds[] = {
        {ARCH_X86_64, R_X86_64_64, 8},    {ARCH_X86_64, R_X86_64_32, 4},
        {ARCH_ARM64, R_AARCH64_ABS64, 8}, {ARCH_ARM64, R_AARCH64_ABS32, 4},
        {ARCH_ARM, R_ARM_ABS32, 4},       {ARCH_X86, R_386_32, 4},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (kinds[i].arch == arch && kinds[i].type == type)
            return kinds[i].width;
    return 0;
}

static void relocate_section(const Image *image, const Section *relocations, Elf_Data *target)
{
    Elf_Data *symbols = elf_getdata(elf_getscn(image->elf, relocations->header.sh_link), NULL);
    GElf_Rela relocation;
    for (int i = 0; image_relocation(relocations, i, &relocation); i++) {
        const size_t width = relocation_width(image->arch, GELF_R_TYPE(relocation.r_info));
        GElf_Sym symbol;
        if (!width || width > target->d_size || relocation.r_offset > target->d_size - width ||
            !gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol) ||
            symbol.st_shndx >= image->section_count)
            continue;
        uint8_t *field = (uint8_t *)target->d_buf + relocation.r_offset;
        uint64_t value = (uint64_t)relocation.r_addend;
        if (relocations->header.sh_type == SHT_REL)
            memcpy(&value, field, width);
        value += image->sections[symbol.st_shndx].header.sh_addr + symbol.st_value;
        memcpy(field, &value, width);
    }
}

void module_relocate_dwarf(Image *image)
{
    for (size_t i = 0; i < image->section_count; i++) {
        const GElf_Shdr *header = &image->sections[i].header;
        if ((header->sh_type != SHT_RELA && header->sh_type != SHT_REL) ||
            header->sh_info >= image->section_count)
            continue;
        const Section *target = &image->sections[header->sh_info];
        if (!g_str_has_prefix(target->name, ".debug_"))
            continue;
        if (target->header.sh_flags & SHF_COMPRESSED)
            elf_compress(target->handle, 0, 0);
        Elf_Data *data = elf_getdata(target->handle, NULL);
        if (data && data->d_buf)
            relocate_section(image, &image->sections[i], data);
    }
}
