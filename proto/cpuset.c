#include "proto/cpuset.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool parse_cpu(const char **text, unsigned long *cpu)
{
    *text += strspn(*text, " ");
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    *cpu = strtoul(*text, &end, 10);
    *text = end + strspn(end, " \n");
    return *cpu < CPUSET_MAX;
}

bool cpuset_parse(CpuSet *set, const char *text)
{
    *set = (CpuSet){0};
    for (;; text++) {
        unsigned long first;
        if (!parse_cpu(&text, &first))
            return false;
        unsigned long last = first;
        if (*text == '-') {
            text++;
            if (!parse_cpu(&text, &last) || last < first)
                return false;
        }
        for (unsigned long cpu = first; cpu <= last; cpu++)
            set->bits[cpu / 64] |= 1ULL << (cpu % 64);
        if (*text != ',')
            return !*text;
    }
}

unsigned cpuset_count(const CpuSet *set)
{
    unsigned count = 0;
    for (size_t i = 0; i < CPUSET_MAX / 64; i++)
        count += (unsigned)__builtin_popcountll(set->bits[i]);
    return count;
}

int cpuset_next(const CpuSet *set, int cpu)
{
    while (cpu < CPUSET_MAX && !cpuset_has(set, cpu))
        cpu++;
    return cpu < CPUSET_MAX ? cpu : -1;
}
