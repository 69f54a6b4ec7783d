/* Which samples to analyze: --time and --cpu. */
#pragma once

#include "host/analyze/machine.h"

typedef struct {
    uint64_t first, last;
} Range;

/* Arrays of Range, or NULL for all. Starts zeroed. */
typedef struct {
    GArray *times;
    GArray *cpus;
} Selection;

/* Either text may be NULL. */
bool selection_parse(Selection *selection, const Machine *machine, const char *times,
                     const char *cpus, GError **error);
void selection_clear(Selection *selection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Selection, selection_clear)

static inline bool ranges_hold(const GArray *ranges, uint64_t value)
{
    for (guint i = 0; ranges && i < ranges->len; i++) {
        const Range *range = &g_array_index(ranges, Range, i);
        if (range->first <= value && value <= range->last)
            return true;
    }
    return !ranges;
}

static inline bool selection_admits(const Selection *selection, const PerfSample *sample)
{
    return ranges_hold(selection->times, sample->time) &&
           ranges_hold(selection->cpus, (uint64_t)sample->cpu);
}
