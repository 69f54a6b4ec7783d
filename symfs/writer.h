/* Adding to a symfs. A file appears whole or not at all, and many processes may write at once. */
#pragma once

#include <stdbool.h>

#include "symfs/symfs.h"

#define SYMFS_PARTIAL_SUFFIX ".part"

typedef struct {
    char *store;
    char *view;
    char *cache_store; /* behind --symfs, the cache still saves transfers; else NULL */
    int job;           /* see usage_begin_job */
} Symfs;

/* Makes the folders. `folder` is --symfs, or NULL for the cache and its view of `device`. */
Symfs *symfs_open(const char *folder, const char *device, GError **error);
void symfs_free(Symfs *symfs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symfs, symfs_free)

/* A file on its way into the store. While it exists, other writers of that path wait, so look
 * again for the file once you have it. Freeing it without a commit leaves nothing. */
typedef struct SymfsFile SymfsFile;

SymfsFile *symfs_file_begin(const char *path, GError **error);

/* The same without waiting. `*is_busy` says whether NULL is due to another writer. */
SymfsFile *symfs_file_try(const char *path, bool *is_busy);

bool symfs_file_write(SymfsFile *file, const void *data, size_t size, GError **error);
Identity symfs_file_identity(const SymfsFile *file);
Identity symfs_file_content(const SymfsFile *file); /* the hash of what was written */
uint64_t symfs_file_size(const SymfsFile *file);

bool symfs_file_commit(SymfsFile *file, GError **error);
void symfs_file_free(SymfsFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SymfsFile, symfs_file_free)

/* All three steps. */
bool symfs_store_bytes(const char *path, const void *data, size_t size, GError **error);

/* Fills `file` from another one on this machine. */
bool symfs_file_copy_from(SymfsFile *file, const char *source, GError **error);

/* The size of the stored binary; zero if it is absent, or not what its name says. */
uint64_t symfs_binary_size(const char *store, const Identity *identity);

/* Shows a stored binary in the view, unless a file that is not ours has that path. The view is a
 * convenience for other tools, so a path that cannot be made is no error. */
void symfs_show_binary(const Symfs *symfs, const char *stored, const char *device_path);

/* The same for a file that always replaces the earlier one, such as "kallsyms". */
void symfs_show_latest(const Symfs *symfs, const char *stored, const char *device_path);
