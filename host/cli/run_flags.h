/* What record, stat and top share: the flags that choose a target and how it is sampled, and the
 * terminal's side of a run. */
#pragma once

#include "host/capture/sampling.h"
#include "host/cli/analysis_flags.h"
#include "host/cli/cli.h"
#include "host/device/device.h"

typedef struct {
    char **processes, **threads;
    const char *cpus, *control;
} TargetFlags;

FlagTable target_flags(TargetFlags *flags, RunTarget *target);
void target_flags_clear(TargetFlags *flags);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TargetFlags, target_flags_clear)

/* The items of all uses of a flag such as -p, for g_strfreev. NULL for NULL. */
char **target_split_items(char **uses);

/* Completes `target` after parsing, with the operands as its command. */
bool target_flags_apply(const TargetFlags *flags, const Invocation *invocation, RunTarget *target,
                        GError **error);

typedef struct {
    const char *call_graph, *ring, *readers;
    bool default_call_graph;
} SamplingFlags;

FlagTable sampling_flags(SamplingFlags *flags, Sampling *sampling);
bool sampling_flags_apply(const SamplingFlags *flags, const RunTarget *target, Sampling *sampling,
                          GError **error);

/* Standard streams, and a first Ctrl-C or SIGTERM that finishes cleanly. */
RunUser run_user_on_terminal(const Invocation *invocation, const RunTarget *target);

/* Opens the one device that the flags name. */
Device *cli_open_device(const Invocation *invocation, GError **error);

/* Fails with STATUS_USAGE before any work on the device, if a --symdir does not exist. */
bool symdirs_check(char **symdirs, GError **error);
