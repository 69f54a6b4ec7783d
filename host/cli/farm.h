/* The part of `record` that decides on which devices it runs, and how often. */
#pragma once

#include <jansson.h>

#include "host/cli/analysis_flags.h"
#include "host/cli/cli.h"
#include "host/device/device.h"

typedef struct {
    bool all;
    bool wait_for_device;
    char **files;
    uint64_t jobs;
    uint64_t repeats;
    double timeout_seconds;
    const char *lease;
} FarmFlags;

FlagTable farm_flags(FarmFlags *flags);
void farm_flags_clear(FarmFlags *flags);

typedef struct {
    const char *output; /* NULL for the default */
    double duration_seconds;
    bool json;
    /* Makes one recording. In a folder, `runs` gets its summary; otherwise `runs` is NULL. */
    bool (*record)(void *context, Device *device, const char *path, json_t *runs, GError **error);
    void *context;
} FarmJob;

bool farm_record(Invocation *invocation, const FarmFlags *flags, const FarmJob *job,
                 GError **error);
