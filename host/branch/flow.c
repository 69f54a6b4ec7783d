#include "host/branch/flow.h"

#include <stdlib.h>

enum {
    WORD_SIZE = 4,
    THUMB_WIDE_PREFIX = 0xe800, /* this halfword or a higher one starts a 32-bit instruction */
};

void flow_begin(Flow *flow, const TraceFragment *fragment)
{
    while (flow->slice_count)
        free(flow->slices[--flow->slice_count].steps);
    g_clear_pointer(&flow->slices, free);
    flow->fragment = fragment;
    flow->overflows = flow->errors = 0;
    if (!flow->block_count)
        ARRAY_PUSH(flow->blocks, flow->block_count) = (FlowBlock){.kind = BLOCK_LOSS};
}

void flow_clear(Flow *flow)
{
    flow_begin(flow, NULL);
    free(flow->blocks);
    intmap_clear(&flow->block_by_key);
}

static bool blocks_equal(const FlowBlock *a, const FlowBlock *b)
{
    return a->start == b->start && a->end == b->end && a->space == b->space && a->kind == b->kind &&
           a->target == b->target && a->is_kernel == b->is_kernel && a->is_thumb == b->is_thumb;
}

uint32_t flow_intern(const FlowWriter *writer, FlowBlock block)
{
    Flow *flow = writer->flow;
    block.space = writer->space;
    block.is_kernel = writer->is_kernel;
    uint64_t key = (block.start * 0x9e3779b97f4a7c15U + block.end) * 0x9e3779b97f4a7c15U +
                   ((uint64_t)block.space << 32 | block.kind);
    for (uint64_t found; (found = intmap_get(&flow->block_by_key, key)); key++)
        if (blocks_equal(&flow->blocks[found], &block))
            return (uint32_t)found;
    intmap_put(&flow->block_by_key, key, flow->block_count);
    ARRAY_PUSH(flow->blocks, flow->block_count) = block;
    return (uint32_t)flow->block_count - 1;
}

void flow_set_context(FlowWriter *writer, bool is_kernel, const uint32_t *context_id,
                      const uint32_t *vmid)
{
    Flow *flow = writer->flow;
    const uint32_t config = writer->unit->registers[ETM_CONFIGR];
    const uint32_t *id = config & ETM_CONFIGR_VMID_IS_CONTEXT_ID ? vmid : context_id;
    const int32_t before =
        writer->slice ? flow->slices[writer->slice - 1].tid : flow->fragment->tid;
    const int32_t tid = id ? (int32_t)*id : before;
    if (!writer->slice || tid != before) {
        ARRAY_PUSH(flow->slices, flow->slice_count) =
            (FlowSlice){.tid = tid, .cpu = writer->unit->cpu};
        writer->slice = flow->slice_count;
    }
    writer->is_kernel = is_kernel;
    writer->space = flow->code.space_of(flow->code.context, flow->fragment, tid, is_kernel);
}

void flow_mark(FlowWriter *writer, BlockKind kind, uint64_t address)
{
    flow_step(writer, flow_intern(writer, (FlowBlock){address, address, .kind = kind}), false);
}

uint64_t flow_instruction_address(const Flow *flow, const FlowBlock *block, uint32_t number)
{
    if (!block->is_thumb)
        return block->start + (uint64_t)number * WORD_SIZE;
    Cursor code = flow->code.code_at(flow->code.context, block->space, block->start);
    const size_t size = cursor_left(&code);
    for (; number; number--)
        if (cursor_u16(&code) >= THUMB_WIDE_PREFIX)
            cursor_u16(&code);
    return block->start + size - cursor_left(&code);
}
