/* The folder that `record -o DIR` fills and `diff` reads.
 *
 *     one device, repeated:  DIR/run-01.data ...
 *     several devices:       DIR/NAME/perf.data, or DIR/NAME/run-01.data ...
 */
#pragma once

#include <stdint.h>

#include "host/base/error.h"

/* Where run number `run`, from 1, of `repeats` goes; zero repeats means just one. For g_free. */
char *folder_run_path(const char *folder, uint64_t run, uint64_t repeats);

/* The sorted paths of a folder's *.data, or `path` itself if that is a recording. */
GPtrArray *folder_list_runs(const char *path, GError **error);

/* The sorted names of the folders in `path` that hold recordings. */
GPtrArray *folder_list_devices(const char *path);

/* Creates the folder, and renames the runs of an earlier job there to *.old, so that they cannot
 * pass for this one's. */
bool folder_prepare(const char *path, GError **error);
