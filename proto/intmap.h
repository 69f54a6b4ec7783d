/* A flat map from 64-bit keys to non-zero 64-bit values, for hot loops. A zeroed IntMap is empty.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t key;
    uint64_t value; /* zero in a free slot */
} IntMapSlot;

typedef struct {
    IntMapSlot *slots;
    size_t capacity; /* zero or a power of two */
    size_t count;
} IntMap;

static inline size_t intmap_home(const IntMap *map, uint64_t key)
{
    return (size_t)(((key ^ key >> 29) * 0x9e3779b97f4a7c15U) >> 32) & (map->capacity - 1);
}

/* The slot that holds `key`, or the free one where it would go. The map must have slots. */
static inline IntMapSlot *intmap_probe(const IntMap *map, uint64_t key)
{
    size_t index = intmap_home(map, key);
    while (map->slots[index].value && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

/* Zero when `key` is absent. */
static inline uint64_t intmap_get(const IntMap *map, uint64_t key)
{
    return map->capacity ? intmap_probe(map, key)->value : 0;
}

void intmap_put(IntMap *map, uint64_t key, uint64_t value);
void intmap_remove(IntMap *map, uint64_t key);
void intmap_clear(IntMap *map);
