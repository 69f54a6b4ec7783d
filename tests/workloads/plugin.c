/* A library to profile. -DSPIN=NAME renames its hot function, to make another build of it. */
#include "tests/workloads/plugin.h"

#ifndef SPIN
#define SPIN plugin_spin
#endif

static inline __attribute__((always_inline)) uint32_t square(uint32_t value)
{
    value *= value;
    __asm__ volatile("" : "+r"(value));
    return value;
}

static inline __attribute__((always_inline)) uint32_t square_twice(uint32_t value)
{
    return square(square(value) + 1);
}

/* Local, so that only a full table of symbols names it. It needs no relocation, so it also runs
 * where it is merely mapped or copied. */
static NOT_INLINED uint32_t SPIN(uint32_t rounds)
{
    uint32_t value = 3;
    while (rounds--)
        value = square_twice(value);
    return value;
}

uint32_t plugin_run(uint32_t rounds)
{
    return SPIN(rounds) + 1;
}

uint32_t plugin_call(Work *work, uint32_t rounds)
{
    return work(rounds) + 1;
}

uint32_t plugin_nothing(uint32_t value)
{
    return value;
}
