/* Turns a trace that a collector stored into the recording that `record` would have made then. */
#pragma once

#include "host/capture/collect.h"
#include "symfs/writer.h"

/* A file of the store, with its frames checked. */
typedef struct {
    WireReader reader;
    GArray *frames; /* WireFrame; at least one */
} StoredFile;

typedef struct {
    StoredFile file;
    WireOrigin origin;
    CollectConfig config;
    AgentInfo info;
    const char *tag;
    const char *kernel_before, *kernel_after, *kernel_problem;
    Cursor provider_data;
} StoredTrace;

void stored_trace_clear(StoredTrace *trace);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StoredTrace, stored_trace_clear)

/* `store` is the folder's real path on the device. */
bool stored_trace_fetch(Device *device, const char *store, const char *name, StoredTrace *trace,
                        GError **error);

/* Writes `path`, and adds the kernel symbols of the trace's own boot to the symfs. */
bool stored_trace_replay(Device *device, const char *store, const StoredTrace *trace,
                         const Symfs *symfs, const char *path, GError **error);

/* Takes a file, or a folder's list of names, to the disk. */
bool path_flush(const char *path, GError **error);
