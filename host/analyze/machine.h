/* The recorded machine at any moment: the name of each thread, and the mappings of each process and
 * of the kernel. It does not change once built, so samples can be looked up in any order. */
#pragma once

#include "host/analyze/catalog.h"
#include "host/analyze/history.h"
#include "host/branch/trace_index.h"

enum {
    MACHINE_KERNEL_PID = -1
};

typedef struct {
    Space now;
    /* While exec builds the new space, the registers of the process still refer to the old. */
    Space before_exec;
} ProcessSpace;

typedef struct Machine {
    const PerfFile *file;
    Catalog *catalog;
    Spaces spaces;
    IntMap vdso_spaces; /* the spaces that an exec completed */
    History names;      /* by tid: a name in `strings` */
    History processes;  /* by pid: a ProcessSpace */
    History wakes;      /* by tid, in an off-CPU recording: when it ran again, or ended */
    History counters;   /* by counter id, where samples read counters: the total, by position */
    TraceIndex trace;
    GStringChunk *strings;
    bool has_times;                 /* if not, a record's position serves as its time */
    uint64_t first_time, last_time; /* of the samples */
    uint64_t end_time;              /* of all records */
    uint32_t block_count;
    uint64_t *earliest_from; /* for each block: the earliest sample there or in a later one */
    bool was_given_vmlinux;
} Machine;

/* Makes the file's first pass. */
Machine *machine_scan(PerfFile *file, const SymbolPaths *paths, GError **error);
void machine_free(Machine *machine);

static inline uint64_t machine_key(int32_t id)
{
    return (uint32_t)id;
}

/* NULL if it has none yet. */
static inline const char *machine_thread_name(const Machine *machine, int32_t tid, uint64_t time)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return (const char *)(uintptr_t)history_at(&machine->names, machine_key(tid), time);
}

static inline ProcessSpace machine_space(const Machine *machine, int32_t pid, uint64_t time)
{
    const uint64_t both = history_at(&machine->processes, machine_key(pid), time);
    return (ProcessSpace){(Space)both, (Space)(both >> 32)};
}

/* How long a thread that left the CPU at `time` stayed off it. */
uint64_t machine_time_blocked(const Machine *machine, int32_t tid, uint64_t time);

/* perf record -e '{a,b}:S' samples one event and reads running totals of the group. Each total
 * that rose stands for a sample of its own event. */
static inline bool machine_samples_counters(const Machine *machine, const PerfSample *sample)
{
    const struct perf_event_attr *attr = &machine->file->events[sample->event].attr;
    return attr->sample_type & PERF_SAMPLE_READ && attr->read_format & PERF_FORMAT_ID &&
           machine->file->tool == TOOL_PERF;
}

uint64_t machine_counter_key(const Machine *machine, const PerfSample *sample, uint64_t id);
