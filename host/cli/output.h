/* Where a verb's result goes: a file, a pager if standard output is a terminal, or that output. */
#pragma once

#include <stdio.h>

#include "host/base/error.h"

/* Starts with `path` and `no_pager` set, and the rest zeroed. */
typedef struct {
    const char *path; /* NULL or "-" for standard output */
    bool no_pager;
    FILE *stream;
    bool is_pager;
} Output;

/* Fails if the file could not be made, or is `input`. Call it before slow work. */
bool output_check(const Output *output, const char *input, GError **error);

bool output_open(Output *output, GError **error);

/* Waits for the pager. Fails if a write did. */
bool output_close(Output *output, GError **error);
