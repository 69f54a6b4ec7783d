#include "agent/code_maps.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "agent/system.h"
#include "proto/memory.h"

#define KEEP_AFTER_EXIT_NS (5 * NS_PER_SECOND)

typedef struct {
    uint64_t start, end;
} Range;

typedef struct {
    Range *ranges; /* sorted, and apart */
    size_t count;
    uint64_t version;
    uint64_t pointer_mask;
} CodeMap;

static CodeMap *map_find(const CodeMaps *maps, pid_t pid)
{
    return (CodeMap *)(uintptr_t)intmap_get(&maps->by_pid, (uint64_t)pid);
}

static void map_free(CodeMap *map)
{
    if (map)
        free(map->ranges);
    free(map);
}

void code_maps_clear(CodeMaps *maps)
{
    for (size_t i = 0; i < maps->by_pid.capacity; i++)
        map_free((CodeMap *)(uintptr_t)maps->by_pid.slots[i].value);
    intmap_clear(&maps->by_pid);
    free(maps->exits);
}

/* The first range that ends at `address` or later. A call at the very end returns to the end. */
static size_t first_reaching(const CodeMap *map, uint64_t address)
{
    /* Stack words follow no pattern, so each step is a conditional move rather than a branch. */
    size_t low = 0;
    size_t count = map->count;
    for (; count > 1; count -= count / 2)
        low += map->ranges[low + count / 2 - 1].end < address ? count / 2 : 0;
    return low + (count && map->ranges[low].end < address);
}

void code_maps_add(CodeMaps *maps, pid_t pid, uint64_t start, uint64_t end)
{
    CodeMap *map = map_find(maps, pid);
    if (!map) {
        map = memory_zeroed(1, sizeof *map);
        map->pointer_mask = maps->pointer_mask;
        intmap_put(&maps->by_pid, (uint64_t)pid, (uintptr_t)map);
    }
    const size_t first = first_reaching(map, start);
    if (first < map->count && map->ranges[first].start <= start && map->ranges[first].end >= end)
        return;
    size_t after = first;
    for (; after < map->count && map->ranges[after].start <= end; after++) {
        start = map->ranges[after].start < start ? map->ranges[after].start : start;
        end = map->ranges[after].end > end ? map->ranges[after].end : end;
    }
    const size_t later = map->count - after;
    if (after == first)
        ARRAY_PUSH(map->ranges, map->count) = (Range){0};
    memmove(&map->ranges[first + 1], &map->ranges[after], later * sizeof(Range));
    map->ranges[first] = (Range){start, end};
    map->count = first + 1 + later;
    map->version = ++maps->last_version;
}

void code_maps_fork(CodeMaps *maps, pid_t parent, pid_t child)
{
    const CodeMap *source = map_find(maps, parent);
    for (size_t i = 0; source && i < source->count; i++)
        code_maps_add(maps, child, source->ranges[i].start, source->ranges[i].end);
}

void code_maps_exit(CodeMaps *maps, pid_t pid, uint64_t time)
{
    ARRAY_PUSH(maps->exits, maps->exit_count) = (ProcessExit){pid, time};
    if (maps->exits[0].time + 2 * KEEP_AFTER_EXIT_NS > time)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < maps->exit_count; i++) {
        const ProcessExit ended = maps->exits[i];
        if (ended.time + KEEP_AFTER_EXIT_NS > time) {
            maps->exits[kept++] = ended;
        } else if (kill(ended.pid, 0) != 0 && errno == ESRCH) {
            /* Otherwise its other threads live on, or the id is in use again. */
            map_free(map_find(maps, ended.pid));
            intmap_remove(&maps->by_pid, (uint64_t)ended.pid);
        }
    }
    maps->exit_count = kept;
}

static uint64_t code_address(const void *context, uint64_t word)
{
    const CodeMap *map = context;
    if (!map)
        return 0;
    const uint64_t address = word & map->pointer_mask;
    if (address < map->ranges[0].start)
        return 0;
    const size_t index = first_reaching(map, address);
    return index < map->count && map->ranges[index].start <= address ? address : 0;
}

StackFilter code_maps_filter(const CodeMaps *maps, pid_t pid)
{
    const CodeMap *map = map_find(maps, pid);
    return (StackFilter){code_address, map, map ? map->version : UINT64_MAX};
}
