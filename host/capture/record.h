/* Records one device into one file, and pulls what its report needs. */
#pragma once

#include "host/capture/intake.h"
#include "host/capture/pull.h"
#include "host/capture/sampling.h"

typedef struct {
    RunTarget target;
    Sampling sampling;
    const char *output;
    uint64_t size_limit;
    const char *governor;
    bool no_pull;
    SymbolPaths paths;
    char **command_line; /* devprof's own, for the file's header; may be NULL */
} RecordOptions;

typedef struct {
    RunResult run;
    IntakeTotals totals;
    uint64_t pulled_files, pulled_bytes;
    Profile *profile; /* NULL if there is no recording */
} RecordResult;

void record_result_clear(RecordResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordResult, record_result_clear)

/* Fails with STATUS_PARTIAL if the recording was cut short, and with STATUS_NOT_RESTORED. Even
 * then, `result` has a profile if there is a file. The workload's own failure and the quality of
 * the profile are the caller's to judge. */
bool record_device(Device *device, const RecordOptions *options, const RunUser *user,
                   RecordResult *result, GError **error);
