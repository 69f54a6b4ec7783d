/* Where a recording's CoreSight trace is. AUXTRACE records hold the bytes, and the kernel's AUX
 * records cut them into fragments: each is what one buffer took while tracing stayed on. */
#pragma once

#include "host/perfdata/record.h"
#include "proto/etm_format.h"

/* One CPU's trace unit. */
typedef struct {
    int32_t cpu;
    bool is_ete;
    uint32_t sink; /* trace ids differ only within a sink */
    uint32_t registers[ETM_REGISTER_COUNT];
} TraceUnit;

typedef struct {
    uint64_t time, position; /* of its end */
    uint64_t offset, size;
    int32_t tid, cpu;
    bool is_raw; /* one CPU's bytes, and not frames that interleave several */
    bool is_truncated;
    Cursor bytes; /* fewer than `size` if the recording lacks some */
} TraceFragment;

/* Starts zeroed. */
typedef struct {
    uint32_t type; /* of AUXTRACE_INFO, or zero */
    TraceUnit *units;
    size_t unit_count;
    TraceFragment *fragments; /* in order of time */
    size_t fragment_count;
    IntMap pid_by_tid; /* plus one */

    struct TraceChunk *chunks;
    size_t chunk_count;
} TraceIndex;

/* Takes each record of the first pass but the samples. */
void trace_index_add(TraceIndex *index, const PerfFile *file, const PerfRecord *record);

/* Gives the fragments their bytes, after the last record. */
void trace_index_finish(TraceIndex *index);
void trace_index_clear(TraceIndex *index);

/* The unit of the fragment's CPU, or the first. There must be one. */
const TraceUnit *trace_index_unit(const TraceIndex *index, const TraceFragment *fragment);

int32_t trace_index_pid(const TraceIndex *index, int32_t tid);
