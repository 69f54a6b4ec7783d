#include "host/profile/intern.h"

#include <glib.h>

#include "host/base/large.h"

enum {
    FIRST_SLOT_COUNT = 16,
    PREFETCH_DISTANCE = 16,
};

void intern_reserve(InternTable *table, uint32_t count, size_t key_size, size_t item_size)
{
    if (count <= table->slot_count / 2)
        return;
    g_assert(count <= UINT32_MAX / 4);
    table->slot_count = MAX(2U << g_bit_storage(count - 1), FIRST_SLOT_COUNT);
    g_free(table->slots);
    table->items = large_resize(table->items, table->slot_count / 2, item_size);
    table->slots = LARGE_ZEROED(uint32_t, table->slot_count);
    const uint32_t mask = table->slot_count - 1;
    for (uint32_t i = 0; i < table->count; i++) {
        const char *item = (const char *)table->items + i * item_size;
        if (i + PREFETCH_DISTANCE < table->count)
            intern_prefetch(table, item + PREFETCH_DISTANCE * item_size, key_size);
        const uint32_t hash = intern_hash(item, key_size);
        uint32_t slot = hash & mask;
        while (table->slots[slot])
            slot = (slot + 1) & mask;
        table->slots[slot] = (i + 1) | (hash & ~mask);
    }
}

void intern_clear(InternTable *table)
{
    g_free(table->items);
    g_free(table->slots);
    *table = (InternTable){0};
}
