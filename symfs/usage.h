/* Who needs what in a store, so that `cache gc` can spare it or say what is lost.
 *
 * A file's last use is its access time. A running job needs all that was used since it began. A
 * recording leaves a note of what it needs in STORE/recordings. All of this is advice to gc, so a
 * failure here is no error. */
#pragma once

#include <stdbool.h>
#include <time.h>

#include "symfs/symfs.h"

/* Tells of a running job until the result, which may be -1, is closed or its process ends. */
int usage_begin_job(const char *store);

/* Whether a job that began at `moment` or before is still running. */
bool usage_has_job_since(const char *store, time_t moment);

void usage_mark(const char *stored);

/* `stored` holds the paths of binaries, and of kernels' and JITs' folders. */
void usage_note_recording(const char *store, const char *recording, const GPtrArray *stored);

typedef struct {
    char *note_path;
    char *recording; /* its path, or NULL if it has been moved or deleted */
    char **items;    /* such as "binaries/1f2e" */
} UsageNote;

/* An array that owns its UsageNote. */
GPtrArray *usage_read_notes(const char *store);
