/* What plugin.c exports, and what the programs that use it share. */
#pragma once

#include <stdint.h>
#include <time.h>

#ifdef __clang__
#define NOT_INLINED __attribute__((noinline))
#else
#define NOT_INLINED __attribute__((noipa))
#endif

enum {
    ROUNDS = 200000 /* about a millisecond */
};

typedef uint32_t Work(uint32_t rounds);

uint32_t plugin_run(uint32_t rounds);
uint32_t plugin_call(Work *work, uint32_t rounds);
uint32_t plugin_nothing(uint32_t value);

static inline __attribute__((always_inline)) void repeat_for(double cpu_seconds, Work *work)
{
    const clock_t start = clock();
    while ((double)(clock() - start) / CLOCKS_PER_SEC < cpu_seconds)
        work(ROUNDS);
}
