/* The places where a recording's files may be, and what may be assumed of this machine. Safe from
 * several threads. */
#pragma once

#include "host/object/binary.h"
#include "host/object/debuginfod.h"
#include "host/object/file_index.h"

typedef struct {
    SymbolPaths paths;   /* a copy */
    BinaryOrigin origin; /* a copy */
    char **stores;       /* that of --symfs, then the cache's */
    const char *root;    /* what device paths are below: --symfs, else "/" */
    bool uses_this_machine;
    bool was_recorded_here; /* by host name and kernel release; implies `uses_this_machine` */
    FileIndex *symdirs;
    FileIndex *module_folders;
    DebuginfodServers *servers;
    GStringChunk *strings;
} Places;

/* Fails if one of `paths` does not exist, or a store has a newer format. */
Places *places_new(const SymbolPaths *paths, const BinaryOrigin *origin, GError **error);
void places_free(Places *places);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Places, places_free)

/* A build id in hex, without the zeros that recorders pad a short one with. */
IdentityText places_build_id_text(const Identity *identity);

/* FOLDER/.build-id/xx/yyyy`suffix`, for g_free. */
char *places_build_id_path(const char *folder, const Identity *identity, const char *suffix);

/* A file that `perf record` kept on this machine for that build id, or NULL. For g_free. */
char *places_perf_cache_path(const Places *places, const Identity *identity, const char *file);

/* Whether the file at `path` may stand for `key`, which has no identity: either the user chose the
 * root, or it is the very inode that was mapped, unchanged since. */
bool places_vouch_for(const Places *places, const BinaryKey *key, const char *path);
