/* What the agent keeps from one request to the next. */
#pragma once

#include <sys/resource.h>

#include "agent/binaries.h"
#include "agent/jit.h"

typedef struct {
    int inbox;
    Outbox *outbox;
    int guardian;
    Binaries *binaries;
    JitFiles *jit_files;
    int *setting_holds;
    size_t setting_hold_count;
    uint64_t pointer_mask;
    struct rlimit file_limit; /* as we found it, for the workload */
} Agent;
