/* Replays flows, keeping each thread's call chain and last branches, and makes a sample every so
 * many instructions. */
#pragma once

#include "host/branch/flow.h"
#include "host/branch/itrace.h"

typedef struct Replay Replay;
typedef void (*SampleVisitor)(void *context, const PerfSample *sample);

/* `starts_at_exec` says that the trace begins with its program's first instruction. */
Replay *replay_new(const Itrace *itrace, bool starts_at_exec, SampleVisitor visit, void *context);
void replay_free(Replay *replay);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Replay, replay_free)

/* Takes a flow's slices in order. `model` has the event, thread, CPU and time for the samples. */
void replay_slice(Replay *replay, const Flow *flow, const FlowSlice *slice,
                  const PerfSample *model);
