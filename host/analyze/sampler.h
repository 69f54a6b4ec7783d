/* A sampler sums samples by event, thread and stack, in tables of its own. It belongs to one
 * thread. Samples come in numbered batches, and the builder replays all samplers' batches in order,
 * so the result is the same however they were shared out. */
#pragma once

#include "host/analyze/sample_list.h"
#include "host/analyze/selection.h"
#include "host/analyze/stack_table.h"
#include "host/branch/edges.h"

typedef struct Sampler Sampler;

/* What a batch added to its sampler's entries and timeline. */
typedef struct {
    uint32_t number;
    Sampler *sampler;
    uint32_t first_entry, entries_end;
    guint first_sample, samples_end;
} Batch;

typedef struct {
    uint32_t end, code;
    uint64_t stacks;
} StackEnds;

/* What waits for the index of its stack. */
typedef struct {
    ProfileEntry entry;
    uint64_t time;
} Tally;

/* The tables are shaped like a profile's, but an event is the file's, and a thread's name may be
 * NULL. */
struct Sampler {
    Walker walker;
    const Selection *selection;
    ProfileDetail detail;
    uint32_t range_event, branch_event; /* for EDGES_AUTOFDO: the next two of the file */
    StackTable table;
    INTERN_TABLE(ProfileThread) threads;
    INTERN_TABLE(ProfileEntry) entries;
    INTERN_TABLE(StackEnds) ends;
    GArray *timeline;
    GArray *batches;
    SampleList *list; /* with detail.is_listed, in place of the stacks, entries and batches */
    uint64_t damaged;

    Tally queue[STACK_QUEUE_LENGTH];
    uint32_t queued;
};

Sampler *sampler_new(const Machine *machine, UnwindRows *rows, const Selection *selection,
                     ProfileDetail detail);
void sampler_free(void *data);

/* The sample may be parsed or made up. `position` is that of its record. */
void sampler_add(Sampler *sampler, const PerfSample *sample, uint64_t position);

/* For a profile of edges. `sample` says which thread took it, and when. */
void sampler_add_edge(Sampler *sampler, const PerfSample *sample, uint64_t position, Edge edge);

/* Makes a batch of the samples since the last one. A sampler's numbers must rise. */
void sampler_end_batch(Sampler *sampler, uint32_t number);
