#include "host/capture/intake.h"

#define ZLIB_CONST
#include <zlib.h>

#include "host/capture/trace_intake.h"
#include "proto/codec.h"
#include "proto/wire.h"

enum {
    STREAM_COUNT = RECORD_MAX_READERS + 1,
    MAX_INFLATED = 1 << 20, /* the agent's batches are far smaller */
    FLUSH_SIZE = 512 << 10,
    FRAMES_IN_ROUND = 2,
};

typedef struct {
    z_stream inflater;
    Decoder *decoder;
    unsigned frames_this_round;
    Buffer trace; /* the pieces so far of a fragment */
} Stream;

struct Intake {
    PerfWriter *writer;
    uint64_t size_limit;
    uint32_t readers, aux_bytes;
    IntakeTotals totals;
    Stream *streams[STREAM_COUNT];
    uint8_t inflated[MAX_INFLATED];
};

Intake *intake_new(PerfWriter *writer, const WireRecordOptions *options, uint64_t size_limit)
{
    Intake *intake = g_new0(Intake, 1);
    intake->writer = writer;
    intake->readers = CLAMP(options->readers, 1, RECORD_MAX_READERS);
    intake->aux_bytes = MIN(options->aux_bytes, RECORD_MAX_AUX_BYTES);
    intake->size_limit = size_limit ? size_limit : UINT64_MAX;
    return intake;
}

void intake_free(Intake *intake)
{
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        if (!intake->streams[i])
            continue;
        inflateEnd(&intake->streams[i]->inflater);
        decoder_free(intake->streams[i]->decoder);
        buffer_clear(&intake->streams[i]->trace);
        g_free(intake->streams[i]);
    }
    g_free(intake);
}

const IntakeTotals *intake_totals(const Intake *intake)
{
    return &intake->totals;
}

static Stream *stream_get(Intake *intake, uint32_t id)
{
    if (!intake->streams[id]) {
        intake->streams[id] = g_new0(Stream, 1);
        intake->streams[id]->decoder = decoder_new();
        inflateInit2(&intake->streams[id]->inflater, -MAX_WBITS);
    }
    return intake->streams[id];
}

static Cursor inflate_payload(Intake *intake, z_stream *inflater, Cursor payload)
{
    inflater->next_in = payload.at;
    inflater->avail_in = (uInt)cursor_left(&payload);
    inflater->next_out = intake->inflated;
    inflater->avail_out = MAX_INFLATED;
    const bool whole =
        inflate(inflater, Z_SYNC_FLUSH) == Z_OK && !inflater->avail_in && inflater->avail_out;
    Cursor encoded = cursor_over(intake->inflated, MAX_INFLATED - inflater->avail_out);
    if (!whole)
        cursor_fail(&encoded);
    return encoded;
}

/* A device could make up records that only a recorder may write, with payloads outside their size.
 */
static bool count_record(IntakeTotals *totals, Cursor record)
{
    totals->lost += records_loss(record);
    struct perf_event_header header;
    cursor_read(&record, &header, sizeof header);
    if (header.type == PERF_RECORD_SAMPLE) {
        totals->samples++;
        totals->first_event_samples += cursor_u64(&record) == RECORDS_FIRST_ID;
    }
    return header.type < RECORD_ATTR;
}

/* perf sorts and frees records a round at a time. Every ring has been drained since the last round
 * once each reader has sent two frames, as the first may have been read before it. */
static void end_round_if_due(Intake *intake)
{
    bool any = false;
    for (size_t id = 1; id < STREAM_COUNT; id++) {
        if (intake->streams[id] && intake->streams[id]->frames_this_round < FRAMES_IN_ROUND)
            return;
        any |= intake->streams[id] != NULL;
    }
    if (!any)
        return;
    for (size_t id = 1; id < STREAM_COUNT; id++)
        if (intake->streams[id])
            intake->streams[id]->frames_this_round = 0;
    const struct perf_event_header round = {RECORD_FINISHED_ROUND, 0, sizeof round};
    buffer_put(perf_writer_records(intake->writer), &round, sizeof round);
}

static void take_trace(Intake *intake, Stream *stream, Cursor *piece)
{
    const Buffer *out = perf_writer_records(intake->writer);
    const size_t start = out->size;
    intake->totals.full = !trace_intake_take(&stream->trace, piece, intake->aux_bytes,
                                             intake->writer, intake->size_limit);
    intake->totals.trace_bytes += out->size - start;
}

bool intake_take(Intake *intake, Cursor payload, GError **error)
{
    IntakeTotals *totals = &intake->totals;
    totals->wire_bytes += sizeof(WireHeader) + cursor_left(&payload);
    const uint32_t id = cursor_u32(&payload);
    if (totals->full)
        return true;
    Stream *stream = id <= intake->readers ? stream_get(intake, id) : NULL;
    Cursor encoded =
        stream ? inflate_payload(intake, &stream->inflater, payload) : (Cursor){.failed = true};
    Buffer *out = perf_writer_records(intake->writer);
    while (cursor_left(&encoded) && !totals->full) {
        Cursor piece;
        if (decoder_take_if(&encoded, WIRE_TRACE_PIECE, &piece)) {
            take_trace(intake, stream, &piece);
            if (piece.failed)
                cursor_fail(&encoded);
            continue;
        }
        const size_t start = out->size;
        if (!decoder_take_record(stream->decoder, &encoded, out))
            break;
        totals->full = perf_writer_size(intake->writer) > intake->size_limit;
        if (totals->full ||
            !count_record(totals, cursor_over(out->data + start, out->size - start)))
            out->size = start;
        if (out->size >= FLUSH_SIZE && !perf_writer_flush(intake->writer, error))
            return false;
    }
    if (stream && !totals->full) {
        stream->frames_this_round++;
        end_round_if_due(intake);
    }
    return perf_writer_flush(intake->writer, error) &&
           (!encoded.failed || FAIL(error, STATUS_FAILED, "the agent sent damaged records"));
}
