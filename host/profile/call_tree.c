#include "host/profile/call_tree.h"

/* The node that a stack last led to, and below which top node. */
typedef struct {
    uint32_t top, node;
} Memo;

typedef struct {
    CallTree *tree;
    const Profile *profile;
    const uint32_t *frame_labels;
    Memo *memos;
    uint32_t *pending; /* stacks on the way to the current one that have no node yet */
} Builder;

static uint32_t add_node(CallTree *tree, uint32_t parent, uint32_t label)
{
    const CallNode node = {.parent = parent, .label = label};
    return INTERN_BY(tree->nodes, &node, offsetof(CallNode, first_child));
}

static uint32_t add_stack(Builder *builder, uint32_t top, uint32_t stack)
{
    const ProfileStack *stacks = builder->profile->stacks.at;
    uint32_t pending = 0;
    for (; stack != PROFILE_ROOT && builder->memos[stack].top != top; stack = stacks[stack].caller)
        builder->pending[pending++] = stack;
    uint32_t node = stack == PROFILE_ROOT ? top : builder->memos[stack].node;
    while (pending) {
        stack = builder->pending[--pending];
        node = add_node(builder->tree, node, builder->frame_labels[stacks[stack].frame]);
        builder->memos[stack] = (Memo){top, node};
    }
    return node;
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
    Builder builder = {tree, profile, frame_labels, memos, pending};
    for (uint32_t i = 0; i < profile->entries.count; i++) {
        const ProfileEntry *entry = &profile->entries.at[i];
        if (entry->event != event)
            continue;
        const uint32_t top = add_node(tree, CALL_TREE_ROOT, top_label(context, entry));
        const uint32_t node = add_stack(&builder, top, entry->stack);
        tree->nodes.at[node].self_samples += entry->samples;
        tree->nodes.at[node].self += entry->weight;
    }
    link_nodes(tree);
    return tree;
}

void call_tree_free(CallTree *tree)
{
    intern_clear(&tree->nodes.base);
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
