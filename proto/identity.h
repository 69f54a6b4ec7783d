/* What makes a binary the one that ran: its build id, else a hash of its content. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    IDENTITY_MAX_SIZE = 20, /* all that perf.data can hold; a longer build id is cut */
    IDENTITY_HASH_SIZE = 16,
    IDENTITY_TEXT_SIZE = 48,
};

typedef enum {
    IDENTITY_NONE, /* the recorder did not look */
    IDENTITY_BUILD_ID,
    IDENTITY_HASH,
    IDENTITY_UNKNOWN, /* the agent looked, and the file was gone: nothing may stand in for it */
} IdentityKind;

/* Unused bytes are zero. */
typedef struct {
    uint8_t kind;
    uint8_t size;
    uint8_t bytes[IDENTITY_MAX_SIZE];
} Identity;

typedef struct {
    char text[IDENTITY_TEXT_SIZE];
} IdentityText;

Identity identity_from_build_id(const void *bytes, size_t size);
Identity identity_from_content(const void *data, size_t size);
Identity identity_from_file_content(int fd, uint64_t offset);

/* The same for content that has been through XXH3_128bits_update. */
struct XXH3_state_s;
Identity identity_from_hashed(const struct XXH3_state_s *state);

/* The GNU build id in raw ELF notes; IDENTITY_NONE without one. */
Identity identity_from_notes(const void *notes, size_t size);

/* IDENTITY_UNKNOWN if the file cannot be read. Leaves the file position alone. */
Identity identity_of_file(int fd);

static inline bool identity_is_known(const Identity *identity)
{
    return identity->kind == IDENTITY_BUILD_ID || identity->kind == IDENTITY_HASH;
}

/* False unless both are known. Recorders pad build ids with zeros, so sizes are not compared. */
bool identity_equal(const Identity *a, const Identity *b);

/* A build id in hex, "hash-" and hex, or "none". */
IdentityText identity_text(const Identity *identity);

/* An MMAP2 record has 24 bytes for a build id, or else for a device and inode. The agent keeps the
 * other kinds of identity there too, under a device number that no kernel uses. */
enum {
    IDENTITY_MMAP2_SIZE = 24
};
void identity_write_mmap2(const Identity *identity, uint16_t *misc, uint8_t *field);
Identity identity_read_mmap2(uint16_t misc, const uint8_t *field);
