/* A checked cursor over little-endian bytes. A read past the end yields zero and marks the cursor
 * failed, so a parser reads all its fields and checks once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "every supported CPU is little-endian");

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
} Cursor;

static inline Cursor cursor_over(const void *data, size_t size)
{
    return (Cursor){data, size ? (const uint8_t *)data + size : data, false};
}

static inline size_t cursor_left(const Cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(Cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* Returns the next `size` bytes, or NULL. They may be unaligned. */
static inline const uint8_t *cursor_take(Cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *start = cursor->at;
    cursor->at += size;
    return start;
}

/* The next `size` bytes as a cursor of their own, which has failed if they are not there. */
static inline Cursor cursor_slice(Cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor_take(cursor, size);
    return cursor->failed ? *cursor : cursor_over(start, (size_t)size);
}

static inline void cursor_read(Cursor *cursor, void *out, size_t size)
{
    const uint8_t *start = cursor_take(cursor, size);
    if (start)
        memcpy(out, start, size);
    else
        memset(out, 0, size);
}

#define CURSOR_DEFINE_READER(bits)                                                                 \
    static inline uint##bits##_t cursor_u##bits(Cursor *cursor)                                    \
    {                                                                                              \
        uint##bits##_t value;                                                                      \
        cursor_read(cursor, &value, sizeof value);                                                 \
        return value;                                                                              \
    }
CURSOR_DEFINE_READER(8)
CURSOR_DEFINE_READER(16)
CURSOR_DEFINE_READER(32)
CURSOR_DEFINE_READER(64)

/* Unsigned LEB128. */
static inline uint64_t cursor_varint(Cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        const uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

/* A NUL-terminated string, in place; "" on failure. */
static inline const char *cursor_string(Cursor *cursor)
{
    const uint8_t *nul =
        cursor->at < cursor->end ? memchr(cursor->at, 0, cursor_left(cursor)) : NULL;
    if (!nul) {
        cursor_fail(cursor);
        return "";
    }
    return (const char *)cursor_take(cursor, (uint64_t)(nul - cursor->at) + 1);
}
