#include "proto/identity.h"

#include <elf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/cursor.h"
#include "proto/hash.h"

enum {
    MAX_NOTES_SIZE = 4096,
    READ_SIZE = 32768,
    ZIP_END_SIZE = 22,
    ZIP_END_MAGIC = 0x06054b50,
    MMAP2_MARKER = 0x66727064, /* a major device number far above the kernel's 12 bits */
};

static Identity identity_make(IdentityKind kind, const void *bytes, size_t size)
{
    Identity identity = {
        (uint8_t)kind, (uint8_t)(size < IDENTITY_MAX_SIZE ? size : IDENTITY_MAX_SIZE), {0}};
    memcpy(identity.bytes, bytes, identity.size);
    return identity;
}

Identity identity_from_build_id(const void *bytes, size_t size)
{
    static const uint8_t zeros[IDENTITY_MAX_SIZE];
    const Identity identity = identity_make(IDENTITY_BUILD_ID, bytes, size);
    return memcmp(identity.bytes, zeros, sizeof zeros) != 0 ? identity : (Identity){0};
}

static Identity identity_from_digest(XXH128_hash_t digest)
{
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, digest);
    return identity_make(IDENTITY_HASH, canonical.digest, IDENTITY_HASH_SIZE);
}

Identity identity_from_hashed(const XXH3_state_t *state)
{
    return identity_from_digest(XXH3_128bits_digest(state));
}

Identity identity_from_content(const void *data, size_t size)
{
    return identity_from_digest(XXH3_128bits(data, size));
}

Identity identity_from_notes(const void *notes, size_t size)
{
    Cursor cursor = cursor_over(notes, size);
    while (cursor_left(&cursor)) {
        Elf32_Nhdr note;
        cursor_read(&cursor, &note, sizeof note);
        const uint8_t *name = cursor_take(&cursor, ((uint64_t)note.n_namesz + 3) & ~3ULL);
        const uint8_t *value = cursor_take(&cursor, note.n_descsz);
        if (!cursor.failed && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" &&
            memcmp(name, "GNU", sizeof "GNU") == 0)
            return identity_from_build_id(value, note.n_descsz);
        cursor_take(&cursor, -note.n_descsz & 3);
    }
    return (Identity){0};
}

static bool read_at(int fd, void *out, size_t size, uint64_t offset)
{
    return pread(fd, out, size, (off_t)offset) == (ssize_t)size;
}

static Identity build_id_at(int fd, uint64_t offset, uint64_t size)
{
    uint8_t notes[MAX_NOTES_SIZE];
    const size_t length = size < sizeof notes ? (size_t)size : sizeof notes;
    return read_at(fd, notes, length, offset) ? identity_from_notes(notes, length) : (Identity){0};
}

/* Programs keep their notes in segments; kernel modules and debug files keep them in sections. */
#define DEFINE_BUILD_ID_READER(bits)                                                               \
    static Identity build_id_of_elf##bits(int fd)                                                  \
    {                                                                                              \
        Identity found = {0};                                                                      \
        Elf##bits##_Ehdr file;                                                                     \
        Elf##bits##_Phdr segment;                                                                  \
        Elf##bits##_Shdr section;                                                                  \
        if (!read_at(fd, &file, sizeof file, 0))                                                   \
            return found;                                                                          \
        for (unsigned i = 0; i < file.e_phnum && !found.kind; i++)                                 \
            if (read_at(fd, &segment, sizeof segment, file.e_phoff + i * sizeof segment) &&        \
                segment.p_type == PT_NOTE)                                                         \
                found = build_id_at(fd, segment.p_offset, segment.p_filesz);                       \
        for (unsigned i = 0; i < file.e_shnum && !found.kind; i++)                                 \
            if (read_at(fd, &section, sizeof section, file.e_shoff + i * sizeof section) &&        \
                section.sh_type == SHT_NOTE)                                                       \
                found = build_id_at(fd, section.sh_offset, section.sh_size);                       \
        return found;                                                                              \
    }
DEFINE_BUILD_ID_READER(32)
DEFINE_BUILD_ID_READER(64)

/* An APK can be huge, and its directory holds every member's CRC, so only that is hashed. */
static uint64_t zip_directory_offset(int fd, uint64_t size)
{
    uint8_t end[ZIP_END_SIZE];
    if (size < sizeof end || !read_at(fd, end, sizeof end, size - sizeof end))
        return 0;
    Cursor cursor = cursor_over(end, sizeof end);
    const uint32_t magic = cursor_u32(&cursor);
    cursor_take(&cursor, 4 * sizeof(uint16_t));
    const uint64_t directory_size = cursor_u32(&cursor);
    const uint64_t offset = cursor_u32(&cursor);
    return magic == ZIP_END_MAGIC && offset + directory_size + sizeof end == size ? offset : 0;
}

Identity identity_from_file_content(int fd, uint64_t offset)
{
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    uint8_t chunk[READ_SIZE];
    ssize_t length;
    while ((length = pread(fd, chunk, sizeof chunk, (off_t)offset)) > 0) {
        XXH3_128bits_update(&state, chunk, (size_t)length);
        offset += (uint64_t)length;
    }
    return length < 0 ? (Identity){.kind = IDENTITY_UNKNOWN} : identity_from_hashed(&state);
}

Identity identity_of_file(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return (Identity){.kind = IDENTITY_UNKNOWN};
    uint8_t start[EI_NIDENT] = {0};
    read_at(fd, start, sizeof start, 0);
    if (memcmp(start, "PK\3\4", 4) == 0)
        return identity_from_file_content(fd, zip_directory_offset(fd, (uint64_t)status.st_size));
    if (memcmp(start, ELFMAG, SELFMAG) != 0)
        return identity_from_file_content(fd, 0);
    const Identity build_id =
        start[EI_CLASS] == ELFCLASS64 ? build_id_of_elf64(fd) : build_id_of_elf32(fd);
    return build_id.kind ? build_id : identity_from_file_content(fd, 0);
}

bool identity_equal(const Identity *a, const Identity *b)
{
    return identity_is_known(a) && a->kind == b->kind &&
           memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

IdentityText identity_text(const Identity *identity)
{
    if (!identity_is_known(identity))
        return (IdentityText){"none"};
    IdentityText out = {"hash-"};
    char *at = out.text + (identity->kind == IDENTITY_HASH ? strlen(out.text) : 0);
    for (size_t i = 0; i < identity->size && i < IDENTITY_MAX_SIZE; i++)
        at += snprintf(at, 3, "%02x", identity->bytes[i]);
    *at = '\0';
    return out;
}

void identity_write_mmap2(const Identity *identity, uint16_t *misc, uint8_t *field)
{
    memset(field, 0, IDENTITY_MMAP2_SIZE);
    if (identity->kind == IDENTITY_BUILD_ID) {
        *misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
        field[0] = identity->size;
        memcpy(field + 4, identity->bytes, IDENTITY_MAX_SIZE);
        return;
    }
    *misc &= (uint16_t)~PERF_RECORD_MISC_MMAP_BUILD_ID;
    const uint32_t device[2] = {MMAP2_MARKER, identity->kind};
    memcpy(field, device, sizeof device);
    memcpy(field + sizeof device, identity->bytes, IDENTITY_HASH_SIZE);
}

Identity identity_read_mmap2(uint16_t misc, const uint8_t *field)
{
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        return identity_from_build_id(field + 4, field[0]);
    uint32_t device[2];
    memcpy(device, field, sizeof device);
    if (device[0] != MMAP2_MARKER || device[1] == IDENTITY_NONE)
        return (Identity){0};
    if (device[1] == IDENTITY_HASH)
        return identity_make(IDENTITY_HASH, field + sizeof device, IDENTITY_HASH_SIZE);
    return (Identity){.kind = IDENTITY_UNKNOWN};
}
