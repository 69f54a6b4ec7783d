/* A walker turns a sample into its stack: the recorded call chain, and then the frames unwound from
 * its copy of the user stack. It belongs to one thread. */
#pragma once

#include "host/analyze/machine.h"
#include "host/unwind/unwind.h"

enum {
    WALKER_MAX_DEPTH = 1 << 14,
    WALKER_RECENT_MAPPINGS = 64,
};

typedef struct {
    uint64_t offset; /* inside the instruction */
    uint32_t code;
    uint32_t skew; /* see ProfileFrame */
} Location;

/* Corrects `location` where it turns out to be no return address, but a kernel function's start. */
bool location_find_symbol(Location *location, const Code *code, Symbol *symbol);

/* How many outer frames two stacks have in common. `last` is outermost first, `frames` leaf first.
 */
static inline uint32_t stack_shared_depth(const Location *last, uint32_t last_depth,
                                          const Location *frames, uint32_t depth)
{
    uint32_t shared = 0;
    while (shared < MIN(depth, last_depth) &&
           memcmp(&last[shared], &frames[depth - 1 - shared], sizeof *frames) == 0)
        shared++;
    return shared;
}

/* How a stack ended: an UnwindEnd, or one of these. */
enum {
    WALK_CHAIN_BROKEN = UNWIND_END_COUNT,
    WALK_CHAIN_FULL,
    WALK_LBR_FULL,
    WALK_TRACE_GAP,
    WALK_TRACE_CUT,
    WALK_NO_STACK, /* the event records none */
    WALK_END_COUNT,
};

typedef struct {
    Location location;
    const UnwindRule *rule;
    uint32_t last_caller; /* the known rule that was needed next */
} KnownRule;

/* A stack mostly stays in one mapping from frame to frame. */
typedef struct {
    Space space;
    Mapping mapping;
} LastMapping;

typedef struct {
    const Machine *machine;
    UnwindRules *rules;
    INTERN_TABLE(KnownRule) known_rules;
    uint32_t last_rule;
    LastMapping last_mappings[2];                        /* the user's and the kernel's */
    LastMapping recent_mappings[WALKER_RECENT_MAPPINGS]; /* by address */
    IntMap interrupt_entries;
    Space kernel_space;
    ProcessSpace user_space;

    /* The last stack: leaf first. It has at least the leaf. */
    Location *frames;
    uint32_t depth;
    uint32_t end;
    uint32_t last_code; /* of the outermost frame that is in a mapping */
} Walker;

void walker_init(Walker *walker, const Machine *machine, UnwindRows *rows);
void walker_clear(Walker *walker);

/* `time` is in the machine's terms. */
void walker_walk(Walker *walker, const PerfSample *sample, uint64_t time);

/* Makes the stack of a branch: `to`, called by `from`. Without a `from`, only `to`. */
void walker_walk_edge(Walker *walker, int32_t pid, uint64_t time, const uint64_t *from,
                      uint64_t to);

/* For an `end` other than UNWIND_COMPLETE and WALK_NO_STACK. */
const char *walk_end_cause(uint32_t end);
const char *walk_end_fix(uint32_t end);
