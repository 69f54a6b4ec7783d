/* An archive is a zip file with a recording and the files that its report needs. It is read by
 * unpacking it into a private folder, so that nothing in it can reach the cache. */
#pragma once

#include "host/base/error.h"

enum {
    ARCHIVE_FORMAT_VERSION = 1
};

#define ARCHIVE_MANIFEST "devprof-archive.json" /* {"format": N} */
#define ARCHIVE_RECORDING "perf.data"           /* a file, or the folder of perf record --threads */

typedef struct {
    char *folder;
    int lock; /* held on the folder, so that one left by a killed run can be told apart */
} Archive;

bool archive_is_zip(const char *path);

/* Fails on a newer format, on damage, and on a member whose name leads outside. */
Archive *archive_unpack(const char *path, GError **error);

/* Removes the folder. */
void archive_free(Archive *archive);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_free)

typedef struct ArchiveWriter ArchiveWriter;

/* `path` stays as it was until archive_writer_finish. */
ArchiveWriter *archive_writer_new(const char *path, GError **error);

/* The same without the manifest, for a zip file of another kind. */
ArchiveWriter *archive_writer_open(const char *path, GError **error);
bool archive_writer_add(ArchiveWriter *writer, const char *member, GBytes *content, GError **error);
bool archive_writer_finish(ArchiveWriter *writer, GError **error);
void archive_writer_free(ArchiveWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveWriter, archive_writer_free)
