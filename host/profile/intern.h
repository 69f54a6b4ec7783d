/* Interning: an array in which equal items appear once, so that an index can stand for an item.
 * Items are equal if their first `key_size` bytes are. Those must be a multiple of eight, and hold
 * no padding. A zeroed table is empty. Adding may move the array. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "host/base/prefetch.h"

typedef struct {
    void *items;
    uint32_t count;
    uint32_t slot_count; /* a power of two; there is room for half as many items */
    uint32_t *slots;     /* zero, or an index plus one, with the hash in the bits above it */
} InternTable;

#define INTERN_TABLE(Type)                                                                         \
    union {                                                                                        \
        InternTable base;                                                                          \
        struct {                                                                                   \
            Type *at;                                                                              \
            uint32_t count;                                                                        \
        };                                                                                         \
    }

/* The index of the item that equals `*item`, which is copied in if there is none. */
#define INTERN_BY(table, item, key_size)                                                           \
    intern_add(&(table).base, 1 ? (item) : (table).at, key_size, sizeof *(table).at)
#define INTERN(table, item) INTERN_BY(table, item, sizeof *(table).at)

/* Makes room for `count` items in all. */
void intern_reserve(InternTable *table, uint32_t count, size_t key_size, size_t item_size);
void intern_clear(InternTable *table);

static inline uint32_t intern_hash(const void *key, size_t key_size)
{
    uint64_t hash = 0;
    for (size_t at = 0; at < key_size; at += sizeof hash) {
        uint64_t word;
        memcpy(&word, (const char *)key + at, sizeof word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    return (uint32_t)(hash * 0x9e3779b97f4a7c15U >> 32);
}

/* Starts loading the place where a key would be. */
static inline void intern_prefetch(const InternTable *table, const void *key, size_t key_size)
{
    if (table->slots)
        prefetch((uintptr_t)&table->slots[intern_hash(key, key_size) & (table->slot_count - 1)]);
}

/* Once that has arrived, starts loading the item that is most likely to equal the key. */
static inline void intern_prefetch_item(const InternTable *table, const void *key, size_t key_size,
                                        size_t item_size)
{
    const uint32_t mask = table->slot_count - 1;
    const uint32_t number =
        table->slots ? table->slots[intern_hash(key, key_size) & mask] & mask : 0;
    prefetch((uintptr_t)table->items + (number - 1ULL) * item_size);
}

static inline __attribute__((always_inline)) uint32_t
intern_add(InternTable *table, const void *item, size_t key_size, size_t item_size)
{
    if (table->count >= table->slot_count / 2)
        intern_reserve(table, table->count + 1, key_size, item_size);
    char *items = table->items;
    const uint32_t mask = table->slot_count - 1;
    const uint32_t hash = intern_hash(item, key_size);
    uint32_t slot = hash & mask;
    for (; table->slots[slot]; slot = (slot + 1) & mask) {
        /* Beyond the mask unless the hashes agree. */
        const uint32_t index = (table->slots[slot] ^ (hash & ~mask)) - 1;
        if (index < mask && memcmp(items + index * item_size, item, key_size) == 0)
            return index;
    }
    memcpy(items + table->count * item_size, item, item_size);
    table->slots[slot] = ++table->count | (hash & ~mask);
    return table->count - 1;
}
