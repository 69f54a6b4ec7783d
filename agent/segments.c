#include "agent/segments.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HEADERS_SIZE = 4096
};

/* The program headers of a file's first bytes, of either class. */
typedef struct {
    Cursor table;
    bool is_wide;
} Segments;

static Segments segments_in(Cursor file)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    Cursor start = file;
    cursor_read(&start, &header, sizeof header);
    if (memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return (Segments){0};
    const bool is_wide = header.wide.e_ident[EI_CLASS] == ELFCLASS64;
    cursor_take(&file, is_wide ? header.wide.e_phoff : header.narrow.e_phoff);
    return (Segments){cursor_slice(&file, is_wide ? header.wide.e_phnum * sizeof(Elf64_Phdr)
                                                  : header.narrow.e_phnum * sizeof(Elf32_Phdr)),
                      is_wide};
}

static Elf64_Phdr segments_next(Segments *segments)
{
    Elf64_Phdr wide;
    Elf32_Phdr narrow;
    if (segments->is_wide) {
        cursor_read(&segments->table, &wide, sizeof wide);
        return wide;
    }
    cursor_read(&segments->table, &narrow, sizeof narrow);
    return (Elf64_Phdr){.p_type = narrow.p_type,
                        .p_flags = narrow.p_flags,
                        .p_offset = narrow.p_offset,
                        .p_vaddr = narrow.p_vaddr,
                        .p_filesz = narrow.p_filesz};
}

/* What the loader added to the file's addresses. */
static bool find_bias(Segments segments, const RecordMapping *code, uint64_t *bias)
{
    while (cursor_left(&segments.table)) {
        const Elf64_Phdr segment = segments_next(&segments);
        const uint64_t into_mapping = segment.p_offset - code->pgoff;
        *bias = code->start + into_mapping - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            into_mapping < (uint64_t)getpagesize() &&
            into_mapping + segment.p_filesz <= code->length)
            return true;
    }
    return false;
}

size_t segments_beside(int fd, const RecordMapping *code, RecordMapping data[MAX_DATA_SEGMENTS])
{
    uint8_t headers[HEADERS_SIZE];
    const ssize_t size = pread(fd, headers, sizeof headers, 0);
    Segments segments = segments_in(cursor_over(headers, size > 0 ? (size_t)size : 0));
    uint64_t bias;
    if (!find_bias(segments, code, &bias))
        return 0;
    const uint64_t in_page = (uint64_t)getpagesize() - 1;
    size_t count = 0;
    while (cursor_left(&segments.table) && count < MAX_DATA_SEGMENTS) {
        const Elf64_Phdr segment = segments_next(&segments);
        if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) || !segment.p_filesz)
            continue;
        RecordMapping *mapping = &data[count++];
        *mapping = *code;
        mapping->misc |= PERF_RECORD_MISC_MMAP_DATA;
        mapping->prot = PROT_READ;
        mapping->start = (bias + segment.p_vaddr) & ~in_page;
        mapping->length = ((segment.p_vaddr & in_page) + segment.p_filesz + in_page) & ~in_page;
        mapping->pgoff = segment.p_offset & ~in_page;
    }
    return count;
}
