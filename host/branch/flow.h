/* A flow is what a fragment of trace says ran: slices, each of one thread on one CPU, and each a
 * list of steps through blocks of code. The blocks last from one fragment to the next. */
#pragma once

#include "host/branch/trace_index.h"
#include "proto/memory.h"

typedef enum {
    /* How a run of instructions ends. */
    BLOCK_PLAIN, /* at a barrier, or cut by an exception */
    BLOCK_JUMP,
    BLOCK_CALL,
    BLOCK_RETURN,
    BLOCK_EXCEPTION_RETURN,
    /* Marks, which hold no instructions. */
    BLOCK_EXCEPTION,  /* `start` is where it will return to */
    BLOCK_UNREADABLE, /* `start` is in code that no file here holds */
    BLOCK_PAUSE,      /* what ran next was not meant to be traced */
    BLOCK_LOSS,
} BlockKind;

typedef struct {
    uint64_t start, end;
    uint64_t target; /* of a direct branch, where the A64 follower has found it */
    uint32_t space;
    uint32_t instructions;
    uint32_t next[2]; /* the follower's memo: the block after it is passed, or taken; or zero */
    uint8_t kind;
    uint8_t last_size;
    bool is_indirect;
    bool is_kernel;
    bool is_thumb;
} FlowBlock;

/* A block's index, and in the lowest bit whether its branch was taken. */
typedef uint32_t FlowStep;

typedef struct {
    int32_t tid, cpu;
    FlowStep *steps;
    size_t step_count;
} FlowSlice;

/* The code that ran, which the trace does not hold. */
typedef struct {
    /* A number for the mappings of a thread, or of the kernel, when the fragment ended. */
    uint32_t (*space_of)(void *context, const TraceFragment *fragment, int32_t tid, bool is_kernel);
    /* From `address` to the end of its mapping; empty if it is unknown. */
    Cursor (*code_at)(void *context, uint32_t space, uint64_t address);
    void *context;
} FlowCode;

/* Starts zeroed, but for `code`. */
typedef struct {
    FlowCode code;
    FlowBlock *blocks;
    size_t block_count;
    IntMap block_by_key;

    const TraceFragment *fragment;
    FlowSlice *slices; /* in the order in which they began */
    size_t slice_count;
    uint64_t overflows; /* of a trace unit, in this fragment */
    uint64_t errors;    /* in this fragment */
} Flow;

/* One CPU's place in the flow, while its trace is decoded. */
typedef struct {
    Flow *flow;
    const TraceUnit *unit;
    size_t slice; /* plus one; zero until the trace names a context */
    uint32_t space;
    bool is_kernel;
} FlowWriter;

/* Forgets the slices of the last fragment. */
void flow_begin(Flow *flow, const TraceFragment *fragment);
void flow_clear(Flow *flow);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flow, flow_clear)

/* The index of an equal block in the writer's context. It is never zero. */
uint32_t flow_intern(const FlowWriter *writer, FlowBlock block);

/* NULL stands for an id that the trace does not give here. */
void flow_set_context(FlowWriter *writer, bool is_kernel, const uint32_t *context_id,
                      const uint32_t *vmid);

void flow_mark(FlowWriter *writer, BlockKind kind, uint64_t address);

static inline void flow_step(FlowWriter *writer, uint32_t block, bool is_taken)
{
    if (!writer->slice)
        return;
    FlowSlice *slice = &writer->flow->slices[writer->slice - 1];
    ARRAY_PUSH(slice->steps, slice->step_count) = block << 1 | is_taken;
}

static inline const FlowBlock *flow_block(const Flow *flow, FlowStep step)
{
    return &flow->blocks[step >> 1];
}

static inline bool flow_step_branches(const Flow *flow, FlowStep step)
{
    return step & 1 && flow_block(flow, step)->kind != BLOCK_PLAIN;
}

static inline bool block_has_address(const FlowBlock *block)
{
    return block->kind < BLOCK_PAUSE;
}

static inline uint64_t block_last_address(const FlowBlock *block)
{
    return block->end - block->last_size;
}

/* The address of a block's instruction, counted from zero. */
uint64_t flow_instruction_address(const Flow *flow, const FlowBlock *block, uint32_t number);
