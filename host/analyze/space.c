/* The trees are treaps: ordered by address, and balanced by random priorities. */
#include "host/analyze/space.h"

#include <glib.h>
#include <stdlib.h>

#include "proto/memory.h"

typedef struct {
    Space below, above;
} Halves;

static const Mapping *mapping_of(const Spaces *spaces, Space node)
{
    return &spaces->mappings[spaces->nodes[node].mapping];
}

static Space add_node(Spaces *spaces, SpaceNode node)
{
    ARRAY_PUSH(spaces->nodes, spaces->node_count) = node;
    return spaces->node_count - 1;
}

static Space add_leaf(Spaces *spaces, Mapping mapping)
{
    if (!spaces->node_count) {
        add_node(spaces, (SpaceNode){0}); /* SPACE_EMPTY */
        /* Unpredictable, so that no recording can make a tree deep. Lookups do not depend on it. */
        spaces->random = (uint64_t)g_get_monotonic_time();
    }
    spaces->random = spaces->random * 6364136223846793005U + 1442695040888963407U;
    mapping.priority = (uint32_t)(spaces->random >> 32);
    ARRAY_PUSH(spaces->mappings, spaces->mapping_count) = mapping;
    return add_node(spaces, (SpaceNode){.mapping = spaces->mapping_count - 1});
}

static Space with_children(Spaces *spaces, Space node, Space below, Space above)
{
    const SpaceNode old = spaces->nodes[node];
    const SpaceNode changed = {old.mapping, below, above};
    if (node < spaces->frozen_count && (old.below != below || old.above != above))
        return add_node(spaces, changed);
    spaces->nodes[node] = changed;
    return node;
}

/* Into the mappings that start below `address`, and the rest. */
static Halves split(Spaces *spaces, Space space, uint64_t address) // NOLINT(misc-no-recursion)
{
    if (space == SPACE_EMPTY)
        return (Halves){SPACE_EMPTY, SPACE_EMPTY};
    const SpaceNode node = spaces->nodes[space];
    if (mapping_of(spaces, space)->start < address) {
        const Halves rest = split(spaces, node.above, address);
        return (Halves){with_children(spaces, space, node.below, rest.below), rest.above};
    }
    const Halves rest = split(spaces, node.below, address);
    return (Halves){rest.below, with_children(spaces, space, rest.above, node.above)};
}

static Space join(Spaces *spaces, Space below, Space above) // NOLINT(misc-no-recursion)
{
    if (below == SPACE_EMPTY || above == SPACE_EMPTY)
        return below == SPACE_EMPTY ? above : below;
    if (mapping_of(spaces, below)->priority > mapping_of(spaces, above)->priority) {
        const SpaceNode node = spaces->nodes[below];
        return with_children(spaces, below, node.below, join(spaces, node.above, above));
    }
    const SpaceNode node = spaces->nodes[above];
    return with_children(spaces, above, join(spaces, below, node.below), node.above);
}

Space spaces_map(Spaces *spaces, Space space, Mapping mapping)
{
    /* A mapping that runs into the new one from below keeps its end, since a lookup takes the last
     * start at or below an address. One that runs out above leaves its tail. */
    Mapping tail;
    const bool has_tail =
        spaces_find(spaces, space, mapping.end, &tail) && tail.start < mapping.end;
    Space middle = add_leaf(spaces, mapping);
    if (has_tail) {
        tail.start = mapping.end;
        middle = join(spaces, middle, add_leaf(spaces, tail));
    }
    const Halves outer = split(spaces, space, mapping.start);
    const Halves inner = split(spaces, outer.above, mapping.end);
    return join(spaces, join(spaces, outer.below, middle), inner.above);
}

void spaces_freeze(Spaces *spaces)
{
    spaces->frozen_count = spaces->node_count;
}

bool spaces_find(const Spaces *spaces, Space space, uint64_t address, Mapping *found)
{
    const Mapping *last = NULL;
    uint64_t next_start = UINT64_MAX;
    while (space != SPACE_EMPTY) {
        const Mapping *mapping = mapping_of(spaces, space);
        if (mapping->start <= address) {
            last = mapping;
            space = spaces->nodes[space].above;
        } else {
            next_start = mapping->start;
            space = spaces->nodes[space].below;
        }
    }
    if (!last || address >= last->end)
        return false;
    *found = *last;
    found->end = MIN(last->end, next_start);
    return true;
}

void spaces_clear(Spaces *spaces)
{
    free(spaces->mappings);
    free(spaces->nodes);
    *spaces = (Spaces){0};
}
