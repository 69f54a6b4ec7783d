/* One stream of records to the host: encoded, then deflated. Stream 0 carries mapping and process
 * records, and each reader has one for its samples. */
#pragma once

#include <zlib.h>

#include "agent/outbox.h"

typedef struct {
    Buffer encoded; /* whole records that are not yet sent */
    Outbox *outbox;
    uint32_t id;
    z_stream deflater;
    Buffer frame;
} Stream;

/* Flush a stream when it holds this much. */
enum {
    STREAM_BATCH = 64 << 10
};

void stream_init(Stream *stream, Outbox *outbox, uint32_t id);
void stream_clear(Stream *stream);

/* Returns the bytes sent. Unless they are `bulky` or the link is behind, they go in deflate's
 * stored blocks: compressing would double the agent's CPU time, to save a few bytes a sample. */
size_t stream_flush(Stream *stream, bool bulky);
