/* Edges are what branch reports count: taken branches, and the straight runs between them. They
 * come from a sample's branch stack, or from a trace. */
#pragma once

#include "host/branch/flow.h"

typedef enum {
    EDGE_RANGE, /* from its first instruction to its last */
    EDGE_BRANCH,
    EDGE_TRACED_INDIRECT, /* a branch whose target the code does not give; zero if unknown */
} EdgeKind;

typedef struct {
    EdgeKind kind;
    uint64_t from, to;
    uint64_t count;
} Edge;

/* A walk over a sample's edges. It gives ranges only if the event took every kind of branch. */
typedef struct {
    Cursor branches;
    bool has_ranges;
    uint64_t newer_source;
    Edge range; /* to give next, if it has a count */
} BranchEdges;

BranchEdges branch_edges(const struct perf_event_attr *attr, const PerfSample *sample);
bool branch_edges_next(BranchEdges *edges, Edge *edge);

/* As perf script -F brstack prints them. */
void branches_append(Cursor branches, GString *text);

typedef void (*EdgeVisitor)(void *context, const PerfSample *sample, Edge edge);

void edges_of_slice(const Flow *flow, const FlowSlice *slice, const PerfSample *model,
                    EdgeVisitor visit, void *context);
