/* The folder that `record -o DIR` fills and `diff` reads.
 *
 *     one device, repeated:  DIR/run-01.data ...
 *     several devices:       DIR/NAME/perf.data, or DIR/NAME/run-01.data ...
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "host/base/error.h"

#define FOLDER_SUMMARY "summary.json"
#define FOLDER_JUNIT "junit.xml"
/* These two lie beside a device's recordings. */
#define FOLDER_RESULT "result.json"
#define FOLDER_LOG "output.log"

/* Where run number `run`, from 1, of `repeats` goes; zero repeats means just one. For g_free. */
char *folder_run_path(const char *folder, uint64_t run, uint64_t repeats);

/* The sorted paths of a folder's *.data, or `path` itself if that is a recording. */
GPtrArray *folder_list_runs(const char *path, GError **error);

/* The sorted names of the folders in `path` that hold recordings, or the result of a failure. */
GPtrArray *folder_list_devices(const char *path);

/* Creates the folder, and renames the runs and summaries of an earlier job to *.old, so that they
 * cannot pass for this one's. */
bool folder_prepare(const char *path, GError **error);

/* The file appears whole or not at all. */
bool folder_write_text(const char *folder, const char *name, const char *text, GError **error);
bool folder_write_json(const char *folder, const char *name, const json_t *value, GError **error);
