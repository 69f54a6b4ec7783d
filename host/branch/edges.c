#include "host/branch/edges.h"

#include <inttypes.h>

enum {
    MAX_RANGE_SIZE = 1 << 20
};

static bool is_kernel_address(uint64_t address)
{
    return address >> 63;
}

/* A run that starts with a return from the kernel is the tail of one that was interrupted. */
static bool bound_a_range(const struct perf_branch_entry *older, uint64_t end)
{
    return older->to <= end && end - older->to <= MAX_RANGE_SIZE &&
           (is_kernel_address(older->to) || !is_kernel_address(older->from));
}

BranchEdges branch_edges(const struct perf_event_attr *attr, const PerfSample *sample)
{
    return (BranchEdges){sample->branches,
                         .has_ranges = attr->branch_sample_type & PERF_SAMPLE_BRANCH_ANY};
}

bool branch_edges_next(BranchEdges *edges, Edge *edge)
{
    if (edges->range.count) {
        *edge = edges->range;
        edges->range.count = 0;
        return true;
    }
    struct perf_branch_entry branch;
    cursor_read(&edges->branches, &branch, sizeof branch);
    if (edges->has_ranges && edges->newer_source && bound_a_range(&branch, edges->newer_source))
        edges->range = (Edge){EDGE_RANGE, branch.to, edges->newer_source, 1};
    edges->newer_source = branch.from;
    *edge = (Edge){EDGE_BRANCH, branch.from, branch.to, 1};
    return !edges->branches.failed;
}

void branches_append(Cursor branches, GString *text)
{
    struct perf_branch_entry branch;
    while (cursor_left(&branches)) {
        cursor_read(&branches, &branch, sizeof branch);
        const char predicted = branch.predicted ? 'P' : '-';
        g_string_append_printf(text, " 0x%" PRIx64 "/0x%" PRIx64 "/%c/%c/%c/%u/ ",
                               (uint64_t)branch.from, (uint64_t)branch.to,
                               branch.mispred ? 'M' : predicted, branch.in_tx ? 'X' : '-',
                               branch.abort ? 'A' : '-', (unsigned)branch.cycles);
    }
}

void edges_of_slice(const Flow *flow, const FlowSlice *slice, const PerfSample *model,
                    EdgeVisitor visit, void *context)
{
    IntMap counts = {0}; /* by a step and the next */
    for (size_t i = 0; i < slice->step_count; i++) {
        const FlowStep next = i + 1 < slice->step_count ? slice->steps[i + 1] : 0;
        const uint64_t key = (uint64_t)slice->steps[i] << 32 | next;
        IntMapSlot *slot = counts.capacity ? intmap_probe(&counts, key) : NULL;
        if (slot && slot->value)
            slot->value++;
        else
            intmap_put(&counts, key, 1);
    }
    for (size_t i = 0; i < counts.capacity; i++) {
        const IntMapSlot slot = counts.slots[i];
        const FlowStep step = (FlowStep)(slot.key >> 32);
        if (!slot.value || !flow_block(flow, step)->instructions)
            continue;
        const FlowBlock *block = flow_block(flow, step);
        const FlowBlock *next = flow_block(flow, (FlowStep)slot.key);
        const uint64_t last = block_last_address(block);
        visit(context, model, (Edge){EDGE_RANGE, block->start, last, slot.value});
        if (flow_step_branches(flow, step))
            visit(context, model,
                  (Edge){block->is_indirect ? EDGE_TRACED_INDIRECT : EDGE_BRANCH, last,
                         block_has_address(next) ? next->start : 0, slot.value});
    }
    intmap_clear(&counts);
}
