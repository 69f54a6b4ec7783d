#include "proto/wire.h"

#include <unistd.h>

#include "proto/hash.h"

static uint32_t header_check(const WireHeader *header)
{
    return (uint32_t)XXH3_64bits(header, offsetof(WireHeader, header_check));
}

WireHeader wire_header(WireType type, const void *payload, size_t size)
{
    WireHeader header = {type, (uint32_t)size, payload ? (uint32_t)XXH3_64bits(payload, size) : 0,
                         0};
    header.header_check = header_check(&header);
    return header;
}

void wire_put_frame(Buffer *out, WireType type, const void *payload, size_t size)
{
    const WireHeader header = wire_header(type, payload, size);
    buffer_reserve(out, sizeof header + size);
    buffer_put(out, &header, sizeof header);
    buffer_put(out, payload, size);
}

long wire_reader_fill(WireReader *reader, int fd)
{
    Buffer *bytes = &reader->bytes;
    if (reader->consumed) {
        bytes->size -= reader->consumed;
        memmove(bytes->data, bytes->data + reader->consumed, bytes->size);
        reader->consumed = 0;
    }
    const ssize_t length = read(fd, buffer_reserve(bytes, WIRE_MAX_DATA), WIRE_MAX_DATA);
    if (length > 0)
        bytes->size += (size_t)length;
    return length;
}

WireResult wire_reader_next(WireReader *reader, WireFrame *frame)
{
    Cursor rest = buffer_cursor(&reader->bytes);
    if (reader->consumed)
        cursor_take(&rest, reader->consumed);
    WireHeader header;
    cursor_read(&rest, &header, sizeof header);
    if (rest.failed)
        return WIRE_INCOMPLETE;
    if (header.header_check != header_check(&header) || header.size > WIRE_MAX_PAYLOAD)
        return WIRE_DAMAGED;
    *frame = (WireFrame){(WireType)header.type, cursor_slice(&rest, header.size)};
    if (rest.failed)
        return WIRE_INCOMPLETE;
    if (header.payload_check &&
        header.payload_check != (uint32_t)XXH3_64bits(frame->payload.at, header.size))
        return WIRE_DAMAGED;
    reader->consumed += sizeof header + header.size;
    return WIRE_FRAME;
}
