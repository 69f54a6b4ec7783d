#include "host/base/large.h"

#include <glib.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_PAGE_SIZE = 2 << 20
};

void large_advise(void *block, size_t size)
{
    const size_t into_page = (uintptr_t)block % (uintptr_t)getpagesize();
    if (size >= HUGE_PAGE_SIZE)
        madvise((char *)block - into_page, size + into_page, MADV_HUGEPAGE);
}

void *large_new(size_t count, size_t item_size)
{
    if (count * item_size < HUGE_PAGE_SIZE / 2)
        return g_malloc_n(count, item_size);
    const size_t size = (count * item_size + HUGE_PAGE_SIZE - 1) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE;
    void *block = aligned_alloc(HUGE_PAGE_SIZE, size);
    if (!block)
        g_error("failed to allocate %zu bytes", size);
    large_advise(block, size);
    return block;
}

void *large_zeroed(size_t count, size_t item_size)
{
    return count ? memset(large_new(count, item_size), 0, count * item_size) : NULL;
}

void *large_resize(void *block, size_t count, size_t item_size)
{
    block = g_realloc_n(block, count, item_size);
    if (count * item_size >= 2 * HUGE_PAGE_SIZE)
        large_advise(block, malloc_usable_size(block));
    return block;
}
