#include "host/capture/trace_intake.h"

#include "proto/etm_format.h"

/* perf finds trace through this table: a count, then each record's place and size. */
static void add_to_index(PerfWriter *writer, uint64_t record_size)
{
    Buffer *index = perf_writer_feature(writer, FEATURE_AUXTRACE);
    if (!index->size)
        buffer_u64(index, 0);
    buffer_put(index, &(PerfSection){perf_writer_size(writer), record_size}, sizeof(PerfSection));
    const uint64_t count = index->size / sizeof(PerfSection);
    memcpy(index->data, &count, sizeof count);
}

bool trace_intake_take(Buffer *pending, Cursor *piece, uint32_t aux_bytes, PerfWriter *writer,
                       uint64_t size_limit)
{
    struct perf_event_header header;
    AuxtraceBody body;
    cursor_read(piece, &header, sizeof header);
    cursor_read(piece, &body, sizeof body);
    const Cursor bytes = cursor_slice(piece, (uint64_t)cursor_left(piece) - header.misc);
    if (body.size > aux_bytes || pending->size + cursor_left(&bytes) > body.size)
        cursor_fail(piece);
    if (piece->failed)
        return true;
    buffer_put(pending, bytes.at, cursor_left(&bytes));
    if (pending->size < body.size)
        return true;

    buffer_zeros(pending, -pending->size & 7);
    body.size = pending->size;
    pending->size = 0;
    header = (struct perf_event_header){RECORD_AUXTRACE, 0, sizeof header + sizeof body};
    if (perf_writer_size(writer) + header.size + body.size > size_limit)
        return false;
    add_to_index(writer, header.size);
    Buffer *out = perf_writer_records(writer);
    buffer_put(out, &header, sizeof header);
    buffer_put(out, &body, sizeof body);
    buffer_put(out, pending->data, body.size);
    return true;
}
