/* Puts items in order of time. Each CPU's samples come in long runs that are in order, so merging
 * runs beats a general sort. Items of one time keep the order in which they were added. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The rest of a run. */
typedef struct {
    uint64_t time; /* of the next item */
    uint64_t number;
    const char *next, *end;
} MergerRun;

/* Starts with `item_size` set and the rest zeroed. Items begin with their 64-bit time. */
typedef struct {
    size_t item_size;
    MergerRun *heap;
    size_t run_count;
    uint64_t added_runs;
} Merger;

void merger_clear(Merger *merger);

/* The items must stay until they are taken. */
void merger_add(Merger *merger, const void *items, size_t count);

/* The earliest item, or NULL if there is none up to `last_time`. */
const void *merger_take(Merger *merger, uint64_t last_time);
