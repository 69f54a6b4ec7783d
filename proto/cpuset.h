/* Sets of CPUs, and the kernel's way of writing them: "0-3,6". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    CPUSET_MAX = 1024
};

typedef struct {
    uint64_t bits[CPUSET_MAX / 64];
} CpuSet;

bool cpuset_parse(CpuSet *set, const char *text);
unsigned cpuset_count(const CpuSet *set);

/* The first CPU from `cpu` on, or -1. */
int cpuset_next(const CpuSet *set, int cpu);

static inline bool cpuset_has(const CpuSet *set, int cpu)
{
    return cpu >= 0 && cpu < CPUSET_MAX && (set->bits[cpu / 64] >> (cpu % 64) & 1);
}

#define CPUSET_FOR_EACH(cpu, set)                                                                  \
    for (int(cpu) = cpuset_next(set, 0); (cpu) >= 0 && (cpu) < CPUSET_MAX;                         \
         (cpu) = cpuset_next(set, (cpu) + 1))
