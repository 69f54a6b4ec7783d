/* From how the user wants to sample, to events that this device can open. */
#pragma once

#include "host/capture/run.h"

typedef enum {
    CALL_GRAPH_DWARF,
    CALL_GRAPH_FP,
    CALL_GRAPH_LBR,
    CALL_GRAPH_NONE,
} CallGraph;

enum {
    MAX_DUMP_BYTES = 65528
};

/* Zero means the default. */
typedef struct {
    char **events;
    uint64_t frequency, period;
    CallGraph call_graph;
    uint64_t dump_bytes;
    bool branches;
    bool raw_stacks;
    bool off_cpu;
    bool per_thread;
    uint64_t ring_pages, ring_bytes; /* at most one of them */
    uint32_t readers;

    /* For CoreSight. */
    uint64_t aux_pages, aux_bytes;
    uint64_t flush_ms;
    const char *trace_filters;
} Sampling;

/* `plan->events` becomes a list that the caller frees; with off_cpu, that event comes last. */
bool sampling_plan(Session *session, const Sampling *sampling, const RunTarget *target,
                   const Console *console, RunPlan *plan, GError **error);
