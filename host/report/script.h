/* Every sample in order of time, as perf script prints it. */
#pragma once

#include <stdio.h>

#include "host/profile/profile.h"

typedef struct {
    uint32_t fields;
    bool is_default; /* a tracepoint then has no period, and no address unless it has a stack */
    bool hide_stacks;
    bool nanoseconds;
} ScriptOptions;

/* `text` is as for perf script -F, or NULL for the default. */
bool script_parse_fields(ScriptOptions *options, const char *text, GError **error);

ProfileDetail script_detail(const ScriptOptions *options);
void script_write(const Profile *profile, const ScriptOptions *options, FILE *out);
