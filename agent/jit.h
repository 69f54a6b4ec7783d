/* The files in which JIT compilers name their code: perf-PID.map and jitdump. They grow while the
 * process runs, so the agent notes where they are and sends them after the recording. */
#pragma once

#include "agent/binaries.h"

typedef struct JitFiles JitFiles;

/* Lives as long as the agent. */
JitFiles *jit_files_new(void);

/* Looks at any executable mapping, once it is identified. */
void jit_files_note(JitFiles *files, const MappedFile *file);

bool jit_files_send(const JitFiles *files, const WireJitPull *pull, Outbox *outbox,
                    Failure *failure);
