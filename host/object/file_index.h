/* The files below some folders, by identity and by name. The folders are walked on first use, and
 * files are opened only when one is first asked for by identity. Safe from several threads. */
#pragma once

#include <glib.h>

#include "proto/identity.h"

typedef struct FileIndex FileIndex;

/* `folders` may be NULL. */
FileIndex *file_index_new(char **folders);
void file_index_free(FileIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileIndex, file_index_free)

/* Each appends paths, for g_free, to `paths`. A compressed module is found by name only, and every
 * form of a module's file goes by module_name and ".ko". */
void file_index_find_identity(FileIndex *index, const Identity *identity, GPtrArray *paths);
void file_index_find_name(FileIndex *index, const char *name, GPtrArray *paths);
