/* The fast way through a trace: from OpenCSD's packets, follow A64 code one remembered block at a
 * time, where OpenCSD's own decoder reads every instruction every time that it runs. It covers what
 * 64-bit Linux commonly emits, and gives up on the rest. */
#pragma once

#include "host/branch/flow.h"
#include "host/branch/opencsd.h"

/* Starts zeroed. */
typedef struct {
    enum {
        FOLLOWER_AWAITS_SYNC,
        FOLLOWER_AWAITS_INFO,
        FOLLOWER_FOLLOWS,
    } state;
    bool has_address;
    bool awaits_return_address; /* of an exception */
    bool is_at_return_address;
    uint64_t address;
    uint32_t block; /* at `address`, or zero until it is looked up */
} Follower;

bool follower_suits(const TraceUnit *unit);

/* `blocks` remembers blocks by their start, for all followers of a flow. False if it gives up. */
bool follower_take(Follower *follower, FlowWriter *writer, IntMap *blocks,
                   const ocsd_etmv4_i_pkt *packet);
