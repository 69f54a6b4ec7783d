#include "agent/stream.h"

#include <stdlib.h>

void stream_init(Stream *stream, Outbox *outbox, uint32_t id)
{
    enum {
        MEMORY_LEVEL = 8
    };
    *stream = (Stream){.outbox = outbox, .id = id};
    if (deflateInit2(&stream->deflater, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
}

void stream_clear(Stream *stream)
{
    deflateEnd(&stream->deflater);
    buffer_clear(&stream->encoded);
    buffer_clear(&stream->frame);
}

size_t stream_flush(Stream *stream, bool bulky)
{
    if (!stream->encoded.size)
        return 0;
    z_stream *deflater = &stream->deflater;
    Buffer *frame = &stream->frame;
    frame->size = 0;
    buffer_u32(frame, stream->id);
    deflater->next_out = buffer_reserve(frame, STREAM_BATCH);
    deflater->avail_out = STREAM_BATCH;
    deflateParams(deflater,
                  bulky || outbox_backlog(stream->outbox) ? Z_BEST_SPEED : Z_NO_COMPRESSION,
                  Z_DEFAULT_STRATEGY);
    frame->size += STREAM_BATCH - deflater->avail_out;
    deflater->next_in = stream->encoded.data;
    deflater->avail_in = (uInt)stream->encoded.size;
    do {
        deflater->next_out = buffer_reserve(frame, STREAM_BATCH);
        deflater->avail_out = STREAM_BATCH;
        deflate(deflater, Z_SYNC_FLUSH);
        frame->size += STREAM_BATCH - deflater->avail_out;
    } while (!deflater->avail_out);
    stream->encoded.size = 0;
    outbox_send(stream->outbox, WIRE_RECORDS, frame->data, frame->size);
    return sizeof(WireHeader) + frame->size;
}
