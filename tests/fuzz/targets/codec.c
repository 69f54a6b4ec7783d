/* The input is decoded as a stream of records, and then used to make samples that must survive a
 * round trip. */
#include "proto/codec.h"
#include "tests/fuzz/harness.h"
#include "tests/unit/support/round_trip.h"

static void decode(Cursor input)
{
    Decoder *decoder = decoder_new();
    AUTO_BUFFER record = {0};
    for (; cursor_left(&input) && decoder_take_record(decoder, &input, &record); record.size = 0) {
        struct perf_event_header header;
        memcpy(&header, record.data, sizeof header);
        g_assert_true(header.size == record.size);
    }
    g_assert_true(record.size == 0);
    decoder_free(decoder);
}

void fuzz_codec(Cursor input)
{
    decode(input);
    g_assert_true(samples_survive_round_trip(input));
}
