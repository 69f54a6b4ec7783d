#include "host/profile/call_tree.h"

#include <stdlib.h>

#include "proto/intmap.h"
#include "proto/memory.h"

/* The node that a stack last led to, and below which top node. Entries are added top by top, so a
 * stack has its own new node unless it passes through a label that several frames share. */
typedef struct {
    uint32_t top;
    uint32_t node : 31;
    uint32_t is_shared : 1;
} Memo;

typedef struct {
    CallTree *tree;
    const Profile *profile;
    const uint32_t *frame_labels;
    bool *shares_label;  /* of each frame */
    IntMap shared_nodes; /* by parent and label */
    Memo *memos;
    uint32_t *pending; /* stacks on the way to the current one that have no node yet */
} Builder;

static uint32_t add_node(CallTree *tree, uint32_t parent, uint32_t label)
{
    ARRAY_PUSH(tree->nodes.at, tree->nodes.count) = (CallNode){.parent = parent, .label = label};
    return tree->nodes.count - 1;
}

static uint32_t add_shared_node(Builder *builder, uint32_t parent, uint32_t label)
{
    const uint64_t key = (uint64_t)parent << 32 | label;
    uint32_t node = (uint32_t)intmap_get(&builder->shared_nodes, key);
    if (node == CALL_TREE_ROOT) {
        node = add_node(builder->tree, parent, label);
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
                                    : add_node(builder->tree, memo.node, label)) &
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
    CallTree *tree = builder->tree;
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
    for (uint32_t top = tree->nodes.count - 1; top != CALL_TREE_ROOT; top--) {
        for (uint32_t number = firsts[top]; number; number = nexts[number]) {
            const ProfileEntry *entry = &profile->entries.at[number - 1];
            const uint32_t node = add_stack(builder, top, entry->stack);
            tree->nodes.at[node].self_samples += entry->samples;
            tree->nodes.at[node].self += entry->weight;
        }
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
    CallTree *tree = g_new0(CallTree, 1);
    add_node(tree, UINT32_MAX, UINT32_MAX);
    g_autofree Memo *memos = g_new0(Memo, profile->stacks.count);
    g_autofree uint32_t *pending = g_new(uint32_t, profile->stacks.count);
    g_autofree bool *shares_label = find_shared_labels(frame_labels, profile->frames.count);
    Builder builder = {tree, profile, frame_labels, shares_label, {0}, memos, pending};
    add_entries(&builder, event, top_label, context);
    intmap_clear(&builder.shared_nodes);
    link_nodes(tree);
    return tree;
}

void call_tree_free(CallTree *tree)
{
    free(tree->nodes.at);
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
