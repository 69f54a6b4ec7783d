#include "host/profile/intern.h"

#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    FIRST_SLOT_COUNT = 16,
    PREFETCH_DISTANCE = 16,
    HUGE_PAGE_SIZE = 2 << 20,
};

/* Probes land anywhere in a table, and with small pages most of them miss the TLB too. */
static void prefer_huge_pages(void *block, size_t size)
{
    const size_t into_page = (uintptr_t)block % (uintptr_t)getpagesize();
    if (size >= HUGE_PAGE_SIZE)
        madvise((char *)block - into_page, size + into_page, MADV_HUGEPAGE);
}

void intern_grow(InternTable *table, size_t key_size, size_t item_size)
{
    g_assert(table->slot_count <= UINT32_MAX / 2);
    table->slot_count = MAX(2 * table->slot_count, FIRST_SLOT_COUNT);
    g_free(table->slots);
    table->items = g_realloc_n(table->items, table->slot_count / 2, item_size);
    table->slots = g_new0(uint32_t, table->slot_count);
    prefer_huge_pages(table->items, table->slot_count / 2 * item_size);
    prefer_huge_pages(table->slots, table->slot_count * sizeof *table->slots);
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
