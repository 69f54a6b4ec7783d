/* Turns the agent's streams into the records of a perf.data. */
#pragma once

#include "host/perfdata/writer.h"

typedef struct Intake Intake;

typedef struct {
    uint64_t wire_bytes;
    uint64_t samples;
    uint64_t first_event_samples;
    uint64_t trace_bytes;
    uint64_t lost;
    bool full; /* the size limit was reached, and later records were left out */
} IntakeTotals;

/* The agent may use only the streams and the sizes that `options` asked for. `size_limit` may be
 * zero for none. */
Intake *intake_new(PerfWriter *writer, const WireRecordOptions *options, uint64_t size_limit);
void intake_free(Intake *intake);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Intake, intake_free)

/* Takes the payload of WIRE_RECORDS, and flushes the writer. */
bool intake_take(Intake *intake, Cursor payload, GError **error);

const IntakeTotals *intake_totals(const Intake *intake);
