/* Growing little-endian bytes: the writing side of cursor.h. A zeroed Buffer is empty. */
#pragma once

#include "proto/cursor.h"

typedef struct {
    uint8_t *data;
    size_t size;
    size_t capacity;
} Buffer;

/* A local Buffer that frees itself. */
#define AUTO_BUFFER __attribute__((cleanup(buffer_clear))) Buffer

void buffer_clear(Buffer *buffer);
void buffer_grow(Buffer *buffer, size_t room);

/* Makes room for `room` more bytes, and returns where they start. */
static inline uint8_t *buffer_reserve(Buffer *buffer, size_t room)
{
    if (!buffer->data || buffer->capacity - buffer->size < room)
        buffer_grow(buffer, room);
    return buffer->data + buffer->size;
}

static inline void buffer_put(Buffer *buffer, const void *data, size_t size)
{
    if (size)
        memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

#define BUFFER_DEFINE_WRITER(bits)                                                                 \
    static inline void buffer_u##bits(Buffer *buffer, uint##bits##_t value)                        \
    {                                                                                              \
        buffer_put(buffer, &value, sizeof value);                                                  \
    }
BUFFER_DEFINE_WRITER(8)
BUFFER_DEFINE_WRITER(16)
BUFFER_DEFINE_WRITER(32)
BUFFER_DEFINE_WRITER(64)

static inline void buffer_varint(Buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_u8(buffer, (uint8_t)(value | 0x80));
    buffer_u8(buffer, (uint8_t)value);
}

/* With its NUL. */
void buffer_string(Buffer *buffer, const char *text);

/* Without a NUL. */
void buffer_printf(Buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));

void buffer_zeros(Buffer *buffer, size_t count);

/* The content as a string, valid until the next change. */
char *buffer_text(Buffer *buffer);

static inline Cursor buffer_cursor(const Buffer *buffer)
{
    return cursor_over(buffer->data, buffer->size);
}
