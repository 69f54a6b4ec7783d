#pragma once

#include <stdint.h>

enum {
    CACHE_LINE = 64
};

/* Starts loading an address, which need not be valid. */
static inline void prefetch(uintptr_t address)
{
    __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr)
    /* Or gcc finds that a function which only prefetches has no effect, and drops its calls. */
    __asm__ volatile("");
}

/* The same, but not into the first cache, which lets more loads be under way. */
static inline void prefetch_far(uintptr_t address)
{
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
    __asm__ volatile("");
}
