/* Binary search in an array of structs that begin with a 64-bit address and are sorted by it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "host/base/prefetch.h"

/* How many of them are at or before `address`. */
static inline size_t sorted_rank(const void *items, size_t count, size_t item_size,
                                 uint64_t address)
{
    /* Without a branch on the comparison, which no CPU can predict. */
    const char *bytes = items;
    size_t low = 0;
    for (; count > 1; count -= count / 2) {
        const size_t middle = low + count / 2;
        prefetch((uintptr_t)(bytes + (low + count / 4) * item_size));
        prefetch((uintptr_t)(bytes + (middle + count / 4) * item_size));
        low = *(const uint64_t *)(bytes + middle * item_size) <= address ? middle : low;
    }
    return low + (count && *(const uint64_t *)(bytes + low * item_size) <= address);
}
