#include "proto/intmap.h"

#include <stdlib.h>

#include "proto/memory.h"

static void grow(IntMap *map)
{
    const IntMap old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 16;
    map->slots = memory_zeroed(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *intmap_probe(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void intmap_put(IntMap *map, uint64_t key, uint64_t value)
{
    if (2 * map->count >= map->capacity)
        grow(map);
    IntMapSlot *slot = intmap_probe(map, key);
    map->count += !slot->value;
    *slot = (IntMapSlot){key, value};
}

void intmap_remove(IntMap *map, uint64_t key)
{
    if (!intmap_get(map, key))
        return;
    /* Later entries of the run move back, so that no probe stops short at the hole. */
    const size_t mask = map->capacity - 1;
    size_t hole = (size_t)(intmap_probe(map, key) - map->slots);
    for (size_t next = (hole + 1) & mask; map->slots[next].value; next = (next + 1) & mask) {
        const size_t home = intmap_home(map, map->slots[next].key);
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            map->slots[hole] = map->slots[next];
            hole = next;
        }
    }
    map->slots[hole].value = 0;
    map->count--;
}

void intmap_clear(IntMap *map)
{
    free(map->slots);
    *map = (IntMap){0};
}
