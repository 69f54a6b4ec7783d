/* Every sample in order of time, as perf script prints it. */
#pragma once

#include "host/profile/lister.h"

typedef struct Script Script;

typedef struct {
    uint32_t fields;
    bool is_default; /* a tracepoint then has no period, and no address unless it has a stack */
    bool hide_stacks;
    bool nanoseconds;
} ScriptOptions;

/* `text` is as for perf script -F, or NULL for the default. */
bool script_parse_fields(ScriptOptions *options, const char *text, GError **error);

ProfileDetail script_detail(const ScriptOptions *options);

Script *script_new(const Profile *profile, const ScriptOptions *options);
void script_free(Script *script);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Script, script_free)

Lister script_lister(Script *script);

/* Must come once the profile has its events and times, and before any sample. */
void script_start(Script *script);
