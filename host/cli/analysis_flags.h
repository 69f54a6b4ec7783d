/* Option tables and checks that the verbs which analyze a recording share. Each function returns
 * its table by value: keep it in a variable, and give cli_parse its `options`. */
#pragma once

#include "host/analyze/analyze.h"
#include "host/cli/cli.h"
#include "host/profile/filter.h"

#define DEFAULT_RECORDING "perf.data"

typedef struct {
    Option options[20];
} FlagTable;

/* -i. The path starts as DEFAULT_RECORDING. */
FlagTable input_flags(const char **path, const char *help);
#define ANY_INPUT_HELP "a recording, a folder of them, or - (default: " DEFAULT_RECORDING ")"
#define ONE_INPUT_HELP "a recording (default: " DEFAULT_RECORDING ")"

/* The recording may be named by an operand in place of -i. */
bool input_take_operand(const Invocation *invocation, const char **path, GError **error);

/* --symfs, --symdir, --kallsyms and --vmlinux. */
FlagTable symbol_flags(SymbolPaths *paths);
void symbol_paths_clear(SymbolPaths *paths);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SymbolPaths, symbol_paths_clear)

/* Which samples to read and keep, and how to name them. */
typedef struct {
    AnalysisOptions analysis;
    ProfileFilter filter;
    bool inlines;
} SampleFlags;

FlagTable sample_flags(SampleFlags *flags);
void sample_flags_clear(SampleFlags *flags);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SampleFlags, sample_flags_clear)

/* Analyzes and filters. A folder of recordings gives one merged profile. */
Profile *sample_flags_analyze(SampleFlags *flags, const char *path, const SymbolPaths *paths,
                              ProfileDetail detail, GError **error);

/* Percentages. */
typedef struct {
    double max_lost;
    double min_symbolized;
    double min_complete_stacks;
} Gates;

/* --max-lost, --min-symbolized and --min-complete-stacks. Sets the gates wide open. */
FlagTable gate_flags(Gates *gates);

/* Fails with STATUS_USAGE on a percentage above 100. */
bool gates_validate(const Gates *gates, GError **error);

/* Fails with STATUS_GATE, naming each gate that the profile misses. */
bool gates_check(const Gates *gates, const Profile *profile, GError **error);

/* Fails with STATUS_PARTIAL if the recording was cut short, or STATUS_GATE without samples. */
bool profile_check_whole(const Profile *profile, const char *path, GError **error);
