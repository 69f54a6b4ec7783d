/* From a recording to a profile.
 *
 * A first pass orders the records about processes and mappings into histories (machine.h). Threads
 * then take blocks of samples into tables of their own (sampler.h), and last the addresses that
 * were hit get their names (builder.h). */
#pragma once

#include "host/perfdata/file.h"
#include "host/profile/profile.h"

typedef struct Analysis Analysis;
typedef struct Pass Pass;

/* Zero means everything, in the least detail that has stacks. */
typedef struct {
    ProfileDetail detail;
    const char *times;    /* as perf's --time */
    const char *cpus;     /* as "0,2-3" */
    char **proguard_maps; /* paths; NULL or NULL-terminated */
    const char *itrace;   /* as perf's --itrace */
    uint64_t threads;     /* zero for one on each CPU */
} AnalysisOptions;

/* All the steps below at once. */
Profile *analyze(const char *path, const SymbolPaths *paths, const AnalysisOptions *options,
                 GError **error);

/* Makes the first pass. "-" is standard input. */
Analysis *analysis_open(const char *path, const SymbolPaths *paths, GError **error);
void analysis_free(Analysis *analysis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Analysis, analysis_free)

/* Adds the samples to `profile`, in its detail. It may already hold other recordings. */
bool analysis_add_to(Analysis *analysis, const AnalysisOptions *options, Profile *profile,
                     GError **error);

/* For those who drive the second pass themselves (pass.h). */
Pass *analysis_start_pass(Analysis *analysis, const AnalysisOptions *options, Profile *profile,
                          GError **error);

const PerfFile *analysis_file(const Analysis *analysis);

/* Whether stacks come from reading binaries, so that having one may reveal others. */
bool analysis_follows_code(const Analysis *analysis);

/* For a ProfileBinary's code and source lines, give its key to binary_set_get. */
BinarySet *analysis_binary_set(const Analysis *analysis);

/* Each Binary that the recording maps as code or lists with a build id, hit or not. */
GPtrArray *analysis_list_binaries(Analysis *analysis);
