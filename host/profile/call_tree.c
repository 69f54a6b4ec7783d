#include "host/profile/call_tree.h"

#include <stdlib.h>

#include "host/base/large.h"
#include "proto/intmap.h"
#include "proto/memory.h"

/* The node that a stack last led to, and below which top node. Entries are added top by top, so a
 * stack has its own new node unless it passes through a label that several frames share. */
typedef struct {
    uint32_t top;
    uint32_t node : 31;
    uint32_t is_shared : 1;
} Memo;

/* A node, in the order of finding. */
typedef struct {
    uint32_t parent, label;
} Draft;

typedef struct {
    Draft *drafts;
    uint32_t draft_count;
    uint32_t *entry_drafts; /* where each entry ends; the root for those of other events */
    const Profile *profile;
    const uint32_t *frame_labels;
    bool *shares_label;  /* of each frame */
    IntMap shared_nodes; /* by parent and label */
    Memo *memos;
    uint32_t *pending; /* stacks on the way to the current one that have no node yet */
} Builder;

static uint32_t add_node(Builder *builder, uint32_t parent, uint32_t label)
{
    ARRAY_PUSH(builder->drafts, builder->draft_count) = (Draft){parent, label};
    return builder->draft_count - 1;
}

static uint32_t add_shared_node(Builder *builder, uint32_t parent, uint32_t label)
{
    const uint64_t key = (uint64_t)parent << 32 | label;
    uint32_t node = (uint32_t)intmap_get(&builder->shared_nodes, key);
    if (node == CALL_TREE_ROOT) {
        node = add_node(builder, parent, label);
        intmap_put(&builder->shared_nodes, key, node);
    }
    return node;
}

static uint32_t add_stack(Builder *builder, uint32_t top, uint32_t stack)
{
    const ProfileStack *stacks = builder->profile->stacks.at;
    uint32_t pending = 0;
    builder->memos[PROFILE_ROOT] = (Memo){top, top & INT32_MAX, false};
    for (; builder->memos[stack].top != top; stack = stacks[stack].caller)
        builder->pending[pending++] = stack;
    Memo memo = builder->memos[stack];
    while (pending) {
        stack = builder->pending[--pending];
        const uint32_t label = builder->frame_labels[stacks[stack].frame];
        memo.is_shared = memo.is_shared || builder->shares_label[stacks[stack].frame];
        memo.node = (memo.is_shared ? add_shared_node(builder, memo.node, label)
                                    : add_node(builder, memo.node, label)) &
                    INT32_MAX;
        builder->memos[stack] = memo;
    }
    return memo.node;
}

static bool *find_shared_labels(const uint32_t *labels, uint32_t count)
{
    uint32_t largest = 0;
    for (uint32_t frame = 0; frame < count; frame++)
        largest = MAX(largest, labels[frame]);
    g_autofree uint32_t *uses = g_new0(uint32_t, (size_t)largest + 1);
    for (uint32_t frame = 0; frame < count; frame++)
        uses[labels[frame]]++;
    bool *shares = g_new0(bool, count + 1);
    for (uint32_t frame = 0; frame < count; frame++)
        shares[frame] = uses[labels[frame]] > 1;
    return shares;
}

static void add_entries(Builder *builder, uint32_t event, CallTreeTopLabel top_label, void *context)
{
    const Profile *profile = builder->profile;
    /* A list of entries for each top node; the numbers are indexes plus one. */
    g_autofree uint32_t *firsts = g_new0(uint32_t, profile->entries.count + 1);
    g_autofree uint32_t *nexts = g_new0(uint32_t, profile->entries.count + 1);
    for (uint32_t number = profile->entries.count; number; number--) {
        const ProfileEntry *entry = &profile->entries.at[number - 1];
        if (entry->event != event)
            continue;
        const uint32_t top = add_shared_node(builder, CALL_TREE_ROOT, top_label(context, entry));
        nexts[number] = firsts[top];
        firsts[top] = number;
    }
    for (uint32_t top = builder->draft_count - 1; top != CALL_TREE_ROOT; top--)
        for (uint32_t number = firsts[top]; number; number = nexts[number])
            builder->entry_drafts[number - 1] =
                add_stack(builder, top, profile->entries.at[number - 1].stack);
}

/* Depth first, so that walks go through memory in order. */
static void place_nodes(const Builder *builder, CallTree *tree)
{
    const Draft *drafts = builder->drafts;
    const uint32_t count = tree->nodes.count = builder->draft_count;
    /* First how many nodes are below each, then the last position that is taken there. */
    g_autofree uint32_t *below = LARGE_ZEROED(uint32_t, count);
    for (uint32_t i = count - 1; i != CALL_TREE_ROOT; i--)
        below[drafts[i].parent] += below[i] + 1;
    g_autofree uint32_t *positions = LARGE_ZEROED(uint32_t, count);
    CallNode *nodes = tree->nodes.at = large_new(count, sizeof *nodes);
    nodes[CALL_TREE_ROOT] = (CallNode){.parent = UINT32_MAX, .label = UINT32_MAX};
    below[CALL_TREE_ROOT] = CALL_TREE_ROOT;
    for (uint32_t i = CALL_TREE_ROOT + 1; i < count; i++) {
        const uint32_t parent = drafts[i].parent;
        positions[i] = below[parent] + 1;
        below[parent] += below[i] + 1;
        below[i] = positions[i];
        nodes[positions[i]] = (CallNode){.parent = positions[parent], .label = drafts[i].label};
    }
    for (uint32_t i = 0; i < builder->profile->entries.count; i++) {
        const ProfileEntry *entry = &builder->profile->entries.at[i];
        if (builder->entry_drafts[i] == CALL_TREE_ROOT)
            continue;
        CallNode *node = &nodes[positions[builder->entry_drafts[i]]];
        node->self_samples += entry->samples;
        node->self += entry->weight;
    }
}

static void link_nodes(CallTree *tree)
{
    for (uint32_t i = tree->nodes.count - 1; i != CALL_TREE_ROOT; i--) {
        CallNode *node = &tree->nodes.at[i];
        CallNode *parent = &tree->nodes.at[node->parent];
        node->total += node->self;
        parent->total += node->total;
        node->next_sibling = parent->first_child;
        parent->first_child = i;
    }
}

CallTree *call_tree_new(const Profile *profile, uint32_t event, const uint32_t *frame_labels,
                        CallTreeTopLabel top_label, void *context)
{
    g_autofree uint32_t *entry_drafts = LARGE_ZEROED(uint32_t, profile->entries.count);
    g_autofree uint32_t *pending = g_new(uint32_t, profile->stacks.count);
    g_autofree bool *shares_label = find_shared_labels(frame_labels, profile->frames.count);
    Builder builder = {.entry_drafts = entry_drafts,
                       .profile = profile,
                       .frame_labels = frame_labels,
                       .shares_label = shares_label,
                       .memos = LARGE_ZEROED(Memo, profile->stacks.count),
                       .pending = pending};
    add_node(&builder, UINT32_MAX, UINT32_MAX);
    add_entries(&builder, event, top_label, context);
    intmap_clear(&builder.shared_nodes);
    g_free(builder.memos);
    CallTree *tree = g_new0(CallTree, 1);
    place_nodes(&builder, tree);
    free(builder.drafts);
    link_nodes(tree);
    return tree;
}

void call_tree_free(CallTree *tree)
{
    g_free(tree->nodes.at);
    g_free(tree);
}

bool call_tree_step(const CallTree *tree, CallTreeWalk *walk)
{
    const CallNode *node = &tree->nodes.at[walk->node];
    const uint32_t next = walk->leaving ? node->next_sibling : node->first_child;
    if (next != CALL_TREE_ROOT)
        *walk = (CallTreeWalk){next, false};
    else
        *walk = (CallTreeWalk){walk->leaving ? node->parent : walk->node, true};
    return walk->node != CALL_TREE_ROOT;
}
