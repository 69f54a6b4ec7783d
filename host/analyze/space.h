/* Address spaces. Each is the root of a tree of mappings, and adding a mapping makes a new root
 * that shares most nodes with the old one. So every version stays valid, and a fork costs nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint32_t Space;

enum {
    SPACE_EMPTY = 0
};

typedef struct {
    uint64_t start, end;
    uint64_t bias; /* an address plus this is an offset in the binary */
    uint32_t code; /* see catalog.h */
    uint32_t priority;
} Mapping;

typedef struct {
    uint32_t mapping;
    Space below, above;
} SpaceNode;

/* Starts zeroed. */
typedef struct {
    Mapping *mappings;
    SpaceNode *nodes;
    uint32_t mapping_count, node_count;
    uint32_t frozen_count;
    uint64_t random;
} Spaces;

/* `space` with `mapping` in place of what it overlaps. This may spoil `space` itself, if it was
 * made after the last spaces_freeze. */
Space spaces_map(Spaces *spaces, Space space, Mapping mapping);

/* Keeps all the spaces so far as they are. */
void spaces_freeze(Spaces *spaces);

/* The mapping that holds `address`, less any end that a later one replaced. */
bool spaces_find(const Spaces *spaces, Space space, uint64_t address, Mapping *found);

void spaces_clear(Spaces *spaces);
