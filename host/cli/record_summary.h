/* What follows a recording on standard output. */
#pragma once

#include <jansson.h>

#include "host/capture/record.h"

/* The hottest rows, the quality summary, and the command for the full report. */
void record_summary_print(const RecordOptions *options, const RecordResult *result, FILE *out);

/* The object of `record --json`. */
json_t *record_summary_json(const Device *device, const RecordOptions *options,
                            const RecordResult *result);

/* The command that reports on `recording`, for g_free. */
char *report_command(const char *recording, const SymbolPaths *paths);

/* For RunUser: a line for each reader, under a header that returns every ten rounds. */
void reader_stats_print(const GArray *stats, unsigned round);
