/* Controlling a device's collector, which records now and then with no host attached. */
#pragma once

#include "host/capture/run.h"
#include "host/device/device.h"
#include "proto/collect.h"

typedef struct {
    Device *device;
    const char *store; /* "" for the usual one */
} Collection;

/* The strings are untrusted, and lie in `bytes`. */
typedef struct {
    Buffer bytes;
    WireCollectStatus numbers;
    const char *store, *best_provider, *reason, *init_path, *log;
    bool is_configured;
    CollectConfig config;
} CollectStatus;

void collect_status_clear(CollectStatus *status);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CollectStatus, collect_status_clear)

typedef struct {
    CollectLimits limits;
    const char *provider;       /* NULL for the best one */
    const char *binary_pattern; /* NULL for all */
    const char *init_system;    /* NULL installs no init file */
    char **processes;           /* NULL for the whole system */
    uint64_t frequency;
} CollectOptions;

/* Fails with STATUS_USAGE. It needs no device. */
bool collect_options_check(const CollectOptions *options, GError **error);

bool collect_status(const Collection *collection, CollectStatus *status, GError **error);

/* Replaces a collector that runs already; its recordings stay. */
bool collect_start(const Collection *collection, const CollectOptions *options, GError **error);
bool collect_stop(const Collection *collection, GError **error);

/* Returns when the trace is stored, with the provider's word on it, for g_free. */
char *collect_once(const Collection *collection, const char *tag, GError **error);

bool collect_remove(const Collection *collection, const char *trace_name, GError **error);
