/* Fetching the binaries that a recording hit into the symfs. */
#pragma once

#include "host/analyze/analyze.h"
#include "host/device/device.h"
#include "symfs/writer.h"

typedef struct {
    Device *device;
    const Symfs *symfs;
    const char *recording_id; /* NULL for another tool's recording */
    GHashTable *tried;
    uint64_t files;
    uint64_t bytes;
    /* For a recording that is over: its process ids may since have gone to other programs. */
    bool skips_jit_files;
} Puller;

Puller puller_make(Device *device, const Symfs *symfs, const char *recording_id);
void puller_clear(Puller *puller);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Puller, puller_clear)

/* Fetches what the profile's stacks pass through. `*improved` says whether a new analysis could
 * name or unwind more. A file that the device cannot give is a notice, and no failure. */
bool puller_pull(Puller *puller, const Profile *profile, bool *improved, GError **error);

/* Fetches the dynamic loader and the vdso, hit or not. Every program runs them, but so briefly that
 * chance would otherwise decide which recording has to pull them. */
bool puller_pull_startup_code(Puller *puller, Analysis *analysis, GError **error);

/* Lets the next pull fetch this binary again. */
void puller_forget(Puller *puller, const BinaryKey *key);

/* Pulls and analyzes in turn, since each binary may reveal its callers, and replaces `*profile`. On
 * failure, that is still the best profile so far. */
bool puller_complete(Puller *puller, const char *path, const SymbolPaths *paths, Profile **profile,
                     GError **error);
