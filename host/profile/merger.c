#include "host/profile/merger.h"

#include <stdbool.h>
#include <stdlib.h>

#include "host/base/prefetch.h"
#include "proto/memory.h"

enum {
    PREFETCH_DISTANCE = 8 * CACHE_LINE
};

static uint64_t time_of(const char *item)
{
    return *(const uint64_t *)item;
}

static bool is_earlier(const MergerRun *run, const MergerRun *other)
{
    return run->time != other->time ? run->time < other->time : run->number < other->number;
}

void merger_clear(Merger *merger)
{
    free(merger->heap);
}

static void add_run(Merger *merger, const char *start, const char *end)
{
    const MergerRun run = {time_of(start), merger->added_runs++, start, end};
    size_t at = merger->run_count;
    ARRAY_PUSH(merger->heap, merger->run_count) = run;
    for (; at && is_earlier(&run, &merger->heap[(at - 1) / 2]); at = (at - 1) / 2)
        merger->heap[at] = merger->heap[(at - 1) / 2];
    merger->heap[at] = run;
}

void merger_add(Merger *merger, const void *items, size_t count)
{
    const char *start = items;
    for (const char *item = start; count--; item += merger->item_size) {
        const char *next = item + merger->item_size;
        if (!count || time_of(next) < time_of(item)) {
            add_run(merger, start, next);
            start = next;
        }
    }
}

const void *merger_take(Merger *merger, uint64_t last_time)
{
    MergerRun *heap = merger->heap;
    if (!merger->run_count || heap->time > last_time)
        return NULL;
    MergerRun run = *heap;
    const char *item = run.next;
    prefetch((uintptr_t)item + PREFETCH_DISTANCE);
    run.next += merger->item_size;
    if (run.next == run.end)
        run = heap[--merger->run_count];
    else
        run.time = time_of(run.next);
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < merger->run_count; at = child) {
        child += child + 1 < merger->run_count && is_earlier(&heap[child + 1], &heap[child]);
        if (!is_earlier(&heap[child], &run))
            break;
        heap[at] = heap[child];
    }
    heap[at] = run;
    return item;
}
