/* A call tree sums a profile's entries along their stacks. The caller gives each frame a label, and
 * frames with one label and one parent share a node. Each entry hangs below a top node with a label
 * of the caller's choice too, such as its thread's name. */
#pragma once

#include "host/profile/profile.h"

enum {
    CALL_TREE_ROOT = 0 /* the parent of the top nodes; as a child or sibling it means none */
};

/* Nodes are in depth-first order. */
typedef struct {
    uint32_t parent, label;
    uint32_t first_child, next_sibling;
    uint64_t self_samples;
    uint64_t self, total; /* weights */
} CallNode;

typedef struct {
    struct {
        CallNode *at;
        uint32_t count;
    } nodes;
} CallTree;

typedef uint32_t (*CallTreeTopLabel)(void *context, const ProfileEntry *entry);

/* `frame_labels` has a small number for each frame, such as an index into a table. */
CallTree *call_tree_new(const Profile *profile, uint32_t event, const uint32_t *frame_labels,
                        CallTreeTopLabel top_label, void *context);
void call_tree_free(CallTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_free)

/* A depth-first walk, which meets each node but the root on entering it and again on leaving it. */
typedef struct {
    uint32_t node;
    bool leaving;
} CallTreeWalk;

/* `walk` starts zeroed. */
bool call_tree_step(const CallTree *tree, CallTreeWalk *walk);
