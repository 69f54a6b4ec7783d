/* An image is one ELF file in memory: a mapped file, a member of an APK, or something unpacked.
 * Its headers are read at once and its DWARF on demand. The owner locks. */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include "host/base/arch.h"
#include "host/base/error.h"
#include "proto/cursor.h"
#include "proto/identity.h"

typedef struct {
    const char *name;
    Elf_Scn *handle;
    GElf_Shdr header;
} Section;

typedef struct {
    char *path; /* of the file that holds it; NULL for this machine's vdso */
    GBytes *bytes;
    Elf *elf;
    GElf_Ehdr header;
    Arch arch;
    bool is_go;
    Identity identity;
    Section *sections;
    size_t section_count;
    GElf_Phdr *segments;
    size_t segment_count;
    Dwarf *dwarf;
    bool tried_dwarf;
} Image;

/* A private, writable mapping of a regular file, as libelf needs. Gives its identity too. */
GBytes *image_map_file(const char *path, Identity *identity);

/* NULL unless `bytes`, which must be writable, are a little-endian ELF file. */
Image *image_new(GBytes *bytes, const char *path);

/* Also unpacks a compressed file. */
Image *image_open(const char *path);

/* The vdso of this process. */
Image *image_of_own_vdso(void);

void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

/* NULL unless the section is there with its content. */
const Section *image_section(const Image *image, const char *name);
const Section *image_section_at(const Image *image, uint64_t address);
Cursor image_section_bytes(const Image *image, const Section *section);
const GElf_Phdr *image_segment(const Image *image, uint32_t type);

/* An entry of a REL or RELA section; false past the last, and for other sections. */
bool image_relocation(const Section *section, int index, GElf_Rela *relocation);

/* False for a debug file, which has the headers of the code but not its bytes. */
bool image_has_code(const Image *image);
bool image_has_symbols(const Image *image);
bool image_has_lines(const Image *image);
bool image_has_debug_frame(const Image *image);

bool image_offset_to_address(const Image *image, uint64_t offset, uint64_t *address);

/* From `address` to the end of its segment; empty if the file has nothing there. */
Cursor image_bytes_at(const Image *image, uint64_t address);

/* Each may be NULL. */
Dwarf *image_dwarf(Image *image);
Dwarf_CFI *image_debug_frame(Image *image);
