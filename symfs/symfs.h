/* A symfs holds what reports need from devices. Its store keeps files by identity, so equal
 * devices share them. Its view shows one device's files under their own paths, as perf expects.
 *
 *     cache:        CACHE/store, and a view for each device in CACHE/devices/NAME
 *     --symfs DIR:  DIR/.devprof, and DIR itself is the view
 *
 * This header finds files; symfs/writer.h adds them. Returned paths are for g_free, and may not
 * exist. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "proto/identity.h"

enum {
    SYMFS_FORMAT_VERSION = 1
};

typedef enum {
    SYMFS_PERF_MAP,
    SYMFS_JITDUMP,
} SymfsJitKind;

/* $DEVPROF_CACHE, else devprof in the XDG cache folder. */
char *symfs_cache_path(void);

/* The store behind the folder `symfs`; with NULL, the cache's. */
char *symfs_store_path(const char *symfs);
char *symfs_views_path(void);
char *symfs_device_view_path(const char *device);

/* Fails on a store of a newer format. One that does not exist is fine. */
bool symfs_store_check(const char *store, GError **error);

char *symfs_binary_path(const char *store, const Identity *identity);

/* `kernel` names one boot with one set of modules. `file` is "kallsyms", "layout", or NULL for
 * their folder. */
char *symfs_kernel_path(const char *store, const char *kernel, const char *file);

/* What a JIT compiler wrote about process `pid`, which holds for one recording only. */
char *symfs_jit_path(const char *store, const char *recording, uint32_t pid, SymfsJitKind kind);

/* `device_path` below `root`. NULL if it has a ".." part, which could lead outside. */
char *symfs_path_below(const char *root, const char *device_path);
