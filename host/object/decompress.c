#include "host/object/decompress.h"

#include <lzma.h>
#include <stdint.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    MAX_SIZE = 1 << 30,
    MAX_RATIO = 200,
    SIZE_AT_ANY_RATIO = 4 << 20,
    EXPECTED_RATIO = 16, /* pages that are never written cost nothing */
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
};

typedef enum {
    UNPACKED,
    NEEDS_ROOM,
    DAMAGED,
} Outcome;

/* `size` is the room in `out`, and becomes what was used. */
typedef Outcome Unpacker(const uint8_t *in, size_t in_size, uint8_t *out, size_t *size);

static Outcome unpack_gzip(const uint8_t *in, size_t in_size, uint8_t *out, size_t *size)
{
    z_stream stream = {.next_in = in, .avail_in = (uInt)in_size, .avail_out = (uInt)*size};
    stream.next_out = out;
    if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
        return DAMAGED;
    const int result = inflate(&stream, Z_FINISH);
    *size = stream.total_out;
    inflateEnd(&stream);
    if (result == Z_STREAM_END)
        return UNPACKED;
    return stream.avail_out == 0 ? NEEDS_ROOM : DAMAGED;
}

static Outcome unpack_xz(const uint8_t *in, size_t in_size, uint8_t *out, size_t *size)
{
    uint64_t memory_limit = MAX_SIZE;
    size_t read = 0;
    size_t written = 0;
    const lzma_ret result =
        lzma_stream_buffer_decode(&memory_limit, 0, NULL, in, &read, in_size, out, &written, *size);
    *size = written;
    if (result == LZMA_OK)
        return UNPACKED;
    return result == LZMA_BUF_ERROR ? NEEDS_ROOM : DAMAGED;
}

static Outcome unpack_zstd(const uint8_t *in, size_t in_size, uint8_t *out, size_t *size)
{
    *size = ZSTD_decompress(out, *size, in, in_size);
    if (!ZSTD_isError(*size))
        return UNPACKED;
    return ZSTD_getErrorCode(*size) == ZSTD_error_dstSize_tooSmall ? NEEDS_ROOM : DAMAGED;
}

size_t decompress_proportionate_size(size_t size)
{
    return SIZE_AT_ANY_RATIO + size * MAX_RATIO;
}

static GBytes *unpack(Unpacker *unpacker, const uint8_t *in, size_t in_size)
{
    const size_t limit = MIN(decompress_proportionate_size(in_size), MAX_SIZE);
    for (size_t room = MIN(in_size * EXPECTED_RATIO, limit);; room = MIN(room * 4, limit)) {
        uint8_t *out = g_try_malloc(room);
        size_t size = room;
        const Outcome outcome = out ? unpacker(in, in_size, out, &size) : DAMAGED;
        if (outcome == UNPACKED)
            return g_bytes_new_take(g_realloc(out, size), size);
        g_free(out);
        if (outcome == DAMAGED || room == limit)
            return NULL;
    }
}

GBytes *decompress(const void *data, size_t size)
{
    static const struct {
        const char *magic;
        Unpacker *unpacker;
    } formats[] = {
        {"\x1f\x8b", unpack_gzip},
        {"\xfd\x37zXZ", unpack_xz},
        {"\x28\xb5\x2f\xfd", unpack_zstd},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(formats) && size <= MAX_SIZE; i++) {
        const size_t length = strlen(formats[i].magic);
        if (size > length && memcmp(data, formats[i].magic, length) == 0)
            return unpack(formats[i].unpacker, data, size);
    }
    return NULL;
}
