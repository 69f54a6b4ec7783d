#include "host/report/gzip_parts.h"

#include <zlib.h>

enum {
    UNKNOWN_SYSTEM = 0xff,
    FLUSH_ROOM = 16, /* that deflateBound leaves out */
};

void gzip_start(FILE *out)
{
    static const uint8_t header[] = {0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, UNKNOWN_SYSTEM};
    fwrite(header, 1, sizeof header, out);
}

GzipSum gzip_pack(const GByteArray *data, GString *packed)
{
    z_stream stream = {.next_in = data->data, .avail_in = data->len};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    const gsize start = packed->len;
    stream.avail_out = (uInt)deflateBound(&stream, data->len) + FLUSH_ROOM;
    stream.next_out = (Bytef *)g_string_set_size(packed, start + stream.avail_out)->str + start;
    deflate(&stream, Z_SYNC_FLUSH);
    g_string_truncate(packed, start + stream.total_out);
    deflateEnd(&stream);
    return (GzipSum){(uint32_t)crc32(0, data->data, data->len), data->len};
}

void gzip_add_sum(GzipSum *whole, GzipSum part)
{
    whole->crc = (uint32_t)crc32_combine(whole->crc, part.crc, (z_off_t)part.size);
    whole->size += part.size;
}

void gzip_end(GzipSum whole, FILE *out)
{
    static const uint8_t empty_last_block[] = {3, 0};
    const uint32_t trailer[] = {GUINT32_TO_LE(whole.crc), GUINT32_TO_LE((uint32_t)whole.size)};
    fwrite(empty_last_block, 1, sizeof empty_last_block, out);
    fwrite(trailer, 1, sizeof trailer, out);
}
