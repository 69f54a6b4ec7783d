/* Samples a device until told to stop, and gives a profile of the last few seconds at each step.
 * Symbols are pulled meanwhile, and nothing is kept but them. */
#pragma once

#include "host/capture/pull.h"
#include "host/capture/sampling.h"

typedef struct {
    RunTarget target;
    Sampling sampling;
    SymbolPaths paths;
    double step_seconds;
    unsigned window_steps;
} LiveOptions;

typedef struct {
    Profile *profile;
    double seconds;           /* that it covers */
    bool is_pulling;          /* so more names may come */
    const char *pull_problem; /* NULL if there is none */
} LiveUpdate;

typedef enum {
    LIVE_GO_ON,
    LIVE_START_AFRESH, /* forget the samples so far */
    LIVE_STOP,
} LiveWish;

typedef struct {
    void (*started)(void *context);
    void (*show)(void *context, LiveUpdate update); /* takes over the profile */
    LiveWish (*ask)(void *context);                 /* several times a second */
    void *context;
} LiveViewer;

/* Fails as record_device does, but that a lost link is STATUS_NO_DEVICE. */
bool live_run(Device *device, const LiveOptions *options, const RunUser *user,
              const LiveViewer *viewer, RunResult *result, GError **error);
