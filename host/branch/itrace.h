/* --itrace: which samples to make from a hardware trace. The letters are perf's. */
#pragma once

#include <stdint.h>

#include "host/base/error.h"

enum {
    ITRACE_MAX_SIZE = 1024 /* of a chain or a list of last branches */
};

typedef struct {
    uint64_t period;        /* instructions between samples */
    uint32_t chain_depth;   /* counts the leaf; zero for no call chains */
    uint32_t last_branches; /* zero for none */
} Itrace;

/* NULL or "" gives the default, which has whole chains. */
bool itrace_parse(Itrace *itrace, const char *text, GError **error);
