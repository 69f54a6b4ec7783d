#include "host/object/image.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/object/decompress.h"
#include "host/object/module.h"

GBytes *image_map_file(const char *path, Identity *identity)
{
    /* A recording can name any path, and merely opening a device or a pipe has effects. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return NULL;
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, TRUE, NULL);
    if (file)
        *identity = identity_of_file(fd);
    close(fd);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

static Arch arch_of(const GElf_Ehdr *header)
{
    switch (header->e_machine) {
    case EM_386:
        return ARCH_X86;
    case EM_X86_64:
        return ARCH_X86_64;
    case EM_ARM:
        return ARCH_ARM;
    case EM_AARCH64:
        return ARCH_ARM64;
    default:
        return ARCH_UNKNOWN;
    }
}

static void read_sections(Image *image)
{
    size_t names = 0;
    size_t count = 0;
    if (elf_getshdrnum(image->elf, &count) != 0 || elf_getshdrstrndx(image->elf, &names) != 0)
        return;
    image->sections = g_new0(Section, count);
    image->section_count = count;
    for (size_t i = 0; i < count; i++) {
        Section *section = &image->sections[i];
        section->handle = elf_getscn(image->elf, i);
        gelf_getshdr(section->handle, &section->header);
        const char *name = elf_strptr(image->elf, names, section->header.sh_name);
        section->name = name ? name : "";
    }
}

static void read_segments(Image *image)
{
    size_t count = 0;
    if (elf_getphdrnum(image->elf, &count) != 0)
        return;
    image->segments = g_new0(GElf_Phdr, count);
    image->segment_count = count;
    for (size_t i = 0; i < count; i++)
        gelf_getphdr(image->elf, (int)i, &image->segments[i]);
}

static Image *image_parse(GBytes *bytes, const char *path)
{
    gsize size = 0;
    const char *data = g_bytes_get_data(bytes, &size);
    if (size < EI_NIDENT || memcmp(data, ELFMAG, SELFMAG) != 0 || data[EI_DATA] != ELFDATA2LSB)
        return NULL;
    elf_version(EV_CURRENT);
    g_autoptr(Image) image = g_new0(Image, 1);
    image->path = g_strdup(path);
    image->bytes = g_bytes_ref(bytes);
    image->elf = elf_memory((char *)data, size);
    if (!image->elf || !gelf_getehdr(image->elf, &image->header))
        return NULL;
    image->arch = arch_of(&image->header);
    read_sections(image);
    read_segments(image);
    image->is_go = image_section(image, ".go.buildinfo");
    if (image->header.e_type == ET_REL)
        module_lay_out(image);
    return g_steal_pointer(&image);
}

Image *image_new(GBytes *bytes, const char *path)
{
    Image *image = image_parse(bytes, path);
    if (!image)
        return NULL;
    const void *build_id = NULL;
    const ssize_t size = dwelf_elf_gnu_build_id(image->elf, &build_id);
    image->identity =
        size > 0 ? identity_from_build_id(build_id, (size_t)size)
                 : identity_from_content(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    return image;
}

Image *image_open(const char *path)
{
    Identity identity;
    g_autoptr(GBytes) bytes = image_map_file(path, &identity);
    if (!bytes)
        return NULL;
    Image *image = image_parse(bytes, path);
    if (image) {
        image->identity = identity;
        return image;
    }
    g_autoptr(GBytes) unpacked = decompress(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    return unpacked ? image_new(unpacked, path) : NULL;
}

Image *image_of_own_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    g_autoptr(GBytes) bytes =
        g_bytes_new(header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
    return image_new(bytes, NULL);
}

void image_free(Image *image)
{
    if (!image)
        return;
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    g_bytes_unref(image->bytes);
    g_free(image->sections);
    g_free(image->segments);
    g_free(image->path);
    g_free(image);
}

const Section *image_section(const Image *image, const char *name)
{
    for (size_t i = 0; i < image->section_count; i++) {
        const Section *section = &image->sections[i];
        if (section->header.sh_type != SHT_NOBITS && strcmp(section->name, name) == 0)
            return section;
    }
    return NULL;
}

const Section *image_section_at(const Image *image, uint64_t address)
{
    for (size_t i = 0; i < image->section_count; i++) {
        const GElf_Shdr *header = &image->sections[i].header;
        if (header->sh_flags & SHF_EXECINSTR && address - header->sh_addr < header->sh_size)
            return &image->sections[i];
    }
    return NULL;
}

static Cursor bytes_in_file(const Image *image, uint64_t offset, uint64_t size)
{
    Cursor file = cursor_over(g_bytes_get_data(image->bytes, NULL), g_bytes_get_size(image->bytes));
    cursor_take(&file, offset);
    return cursor_slice(&file, size);
}

Cursor image_section_bytes(const Image *image, const Section *section)
{
    if (!section || section->header.sh_type == SHT_NOBITS)
        return cursor_over(NULL, 0);
    return bytes_in_file(image, section->header.sh_offset, section->header.sh_size);
}

const GElf_Phdr *image_segment(const Image *image, uint32_t type)
{
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_type == type)
            return &image->segments[i];
    return NULL;
}

bool image_relocation(const Section *section, int index, GElf_Rela *relocation)
{
    if (section->header.sh_type == SHT_RELA)
        return gelf_getrela(elf_getdata(section->handle, NULL), index, relocation);
    GElf_Rel plain;
    if (section->header.sh_type != SHT_REL ||
        !gelf_getrel(elf_getdata(section->handle, NULL), index, &plain))
        return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

bool image_has_code(const Image *image)
{
    bool has_empty_code = false;
    for (size_t i = 0; i < image->section_count; i++) {
        const GElf_Shdr *header = &image->sections[i].header;
        if (!(header->sh_flags & SHF_EXECINSTR))
            continue;
        if (header->sh_type != SHT_NOBITS)
            return true;
        has_empty_code = true;
    }
    return !has_empty_code;
}

bool image_has_symbols(const Image *image)
{
    return image_section(image, ".symtab");
}

bool image_has_lines(const Image *image)
{
    return image_section(image, ".debug_line") || image_section(image, ".zdebug_line");
}

bool image_has_debug_frame(const Image *image)
{
    return image_section(image, ".debug_frame") || image_section(image, ".zdebug_frame");
}

bool image_offset_to_address(const Image *image, uint64_t offset, uint64_t *address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const GElf_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

Cursor image_bytes_at(const Image *image, uint64_t address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const GElf_Phdr *segment = &image->segments[i];
        const uint64_t skipped = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && skipped < segment->p_filesz)
            return bytes_in_file(image, segment->p_offset + skipped, segment->p_filesz - skipped);
    }
    return cursor_over(NULL, 0);
}

static void hide_from_libdw(const Section *section)
{
    GElf_Shdr header = section->header;
    header.sh_type = SHT_NOBITS;
    gelf_update_shdr(section->handle, &header);
}

/* libdw inflates every section that it knows, and these describe only variables and macros. */
static void hide_unused_dwarf(const Image *image)
{
    static const char *const unused[] = {".debug_loc",     ".debug_loclists", ".debug_macro",
                                         ".debug_macinfo", ".debug_pubnames", ".debug_aranges"};
    for (size_t i = 0; i < G_N_ELEMENTS(unused); i++) {
        const Section *section = image_section(image, unused[i]);
        if (section && section->header.sh_flags & SHF_COMPRESSED)
            hide_from_libdw(section);
    }
}

/* libdw would open whatever path this names, be it a FIFO, and show its strings unchecked. */
static void hide_shared_dwarf_link(const Image *image)
{
    for (size_t i = 0; i < image->section_count; i++)
        if (strstr(image->sections[i].name, "gnu_debugaltlink"))
            hide_from_libdw(&image->sections[i]);
}

static uint64_t inflated_size(const Section *section, Cursor content)
{
    GElf_Chdr header;
    if (gelf_getchdr(section->handle, &header))
        return header.ch_size;
    if (!g_str_has_prefix(section->name, ".z"))
        return 0;
    cursor_take(&content, strlen("ZLIB"));
    return __builtin_bswap64(cursor_u64(&content));
}

/* Compressed DWARF may be far larger than any other unpacked file, but not out of proportion. */
static bool is_dwarf_in_proportion(const Image *image)
{
    uint64_t room = decompress_proportionate_size(g_bytes_get_size(image->bytes));
    for (size_t i = 0; i < image->section_count; i++) {
        const Section *section = &image->sections[i];
        const uint64_t size = inflated_size(section, image_section_bytes(image, section));
        if (size > room)
            return false;
        room -= size;
    }
    return true;
}

Dwarf *image_dwarf(Image *image)
{
    if (!image->tried_dwarf && is_dwarf_in_proportion(image)) {
        if (image->header.e_type == ET_REL)
            module_relocate_dwarf(image);
        hide_unused_dwarf(image);
        hide_shared_dwarf_link(image);
        image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
    }
    image->tried_dwarf = true;
    return image->dwarf;
}

Dwarf_CFI *image_debug_frame(Image *image)
{
    return image_has_debug_frame(image) ? dwarf_getcfi(image_dwarf(image)) : NULL;
}
