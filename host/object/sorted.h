/* Binary search in an array of structs that begin with a 64-bit address and are sorted by it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* How many of them are at or before `address`. */
static inline size_t sorted_rank(const void *items, size_t count, size_t item_size,
                                 uint64_t address)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * item_size) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
