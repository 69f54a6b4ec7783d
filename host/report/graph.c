/* A graph is never built whole. Each level groups the strands that reached it by their next
 * function, and only groups that are heavy enough to print are followed further. */
#include "host/report/graph.h"

#include "host/base/large.h"
#include "host/base/prefetch.h"
#include "host/base/text.h"

#define MARGIN "            "
#define OPEN_LEVEL "|          "
#define CLOSED_LEVEL "           "

enum {
    PREFETCH_DISTANCE = 12,
    FIRST_CAPACITY = 16,
};

/* Some weight on its way through the call tree, about to show `node`. */
typedef struct {
    uint64_t weight;
    uint32_t node;
    uint32_t route; /* where it goes next: one of these, or an index into Graphs.routes */
    uint32_t function;
} Strand;

typedef struct {
    Strand *at;
    uint32_t count, capacity;
} Strands;

static void strands_clear(Strands *strands)
{
    g_free(strands->at);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Strands, strands_clear)

enum {
    ROUTE_UP,   /* to the callers */
    ROUTE_DOWN, /* to all the callees */
    FIRST_ROUTE,
};

typedef struct {
    uint32_t function;
    uint32_t first, count; /* its strands */
    uint64_t weight;
} Branch;

struct Graphs {
    const Table *table;
    const CallNode *nodes;
    uint32_t *row_starts; /* in row_nodes; the next row's is the end */
    uint32_t *row_nodes;
    uint64_t *inner_weights; /* of each node, for callee graphs: what enters its row again */

    /* Set only in the copy that draws one graph. */
    uint32_t *branch_numbers; /* scratch, for each function */
    GArray *routes;           /* nodes from the root down, each run ending with CALL_TREE_ROOT */
    GString *indent;
    GString *out;
};

static bool is_heavy(const Graphs *graphs, uint64_t weight)
{
    return weight &&
           percent_of(weight, graphs->table->whole) >= graphs->table->options->graph_limit;
}

static bool starts_strands(const Table *table, uint32_t node)
{
    return !table_is_top_node(table, node) &&
           (table->options->children || table->tree->nodes.at[node].self);
}

Graphs *graphs_new(const Table *table)
{
    const uint32_t count = table->tree->nodes.count;
    Graphs *graphs = g_new0(Graphs, 1);
    *graphs = (Graphs){.table = table,
                       .nodes = table->tree->nodes.at,
                       .row_starts = g_new0(uint32_t, table->rows.count + 1),
                       .row_nodes = large_new(count, sizeof(uint32_t))};
    for (uint32_t node = CALL_TREE_ROOT + 1; node < count; node++)
        graphs->row_starts[table->node_rows[node]] += starts_strands(table, node);
    for (uint32_t row = 0; row < table->rows.count; row++)
        graphs->row_starts[row + 1] += graphs->row_starts[row];
    for (uint32_t node = count - 1; node != CALL_TREE_ROOT; node--)
        if (starts_strands(table, node))
            graphs->row_nodes[--graphs->row_starts[table->node_rows[node]]] = node;
    if (!table->options->children || table->options->graph != GRAPH_CALLEE)
        return graphs;
    graphs->inner_weights = LARGE_ZEROED(uint64_t, count);
    for (uint32_t node = CALL_TREE_ROOT + 1; node < count; node++)
        graphs->inner_weights[table->outer_nodes[node]] += graphs->nodes[node].total;
    return graphs;
}

void graphs_free(Graphs *graphs)
{
    g_free(graphs->row_starts);
    g_free(graphs->row_nodes);
    g_free(graphs->inner_weights);
    g_free(graphs);
}

static inline void add_strand(const Graphs *graphs, Strands *strands, uint64_t weight,
                              uint32_t node, uint32_t route)
{
    if (!weight)
        return;
    if (strands->count == strands->capacity) {
        strands->capacity = MAX(2 * strands->capacity, FIRST_CAPACITY);
        strands->at = g_renew(Strand, strands->at, strands->capacity);
    }
    const uint32_t function = graphs->table->profile->frames.at[graphs->nodes[node].label].function;
    strands->at[strands->count++] = (Strand){weight, node, route, function};
}

static void add_strand_from_root(Graphs *graphs, Strands *strands, uint32_t leaf)
{
    const CallNode *nodes = graphs->nodes;
    if (!nodes[leaf].self)
        return;
    uint32_t depth = 0;
    for (uint32_t node = leaf; !table_is_top_node(graphs->table, node); node = nodes[node].parent)
        depth++;
    const uint32_t start = graphs->routes->len;
    g_array_set_size(graphs->routes, start + depth + 1);
    uint32_t *route = &g_array_index(graphs->routes, uint32_t, start);
    for (uint32_t node = leaf; depth; node = nodes[node].parent)
        route[--depth] = node;
    add_strand(graphs, strands, nodes[leaf].self, route[0], start + 1);
}

/* As in perf: a row's own samples show their whole stack. With --children, the rest show the stack
 * from the row's function on, to its callees or to its callers. */
static Strands first_strands(Graphs *graphs, const Row *row)
{
    const Table *table = graphs->table;
    const bool children = table->options->children;
    const uint32_t *starts = &graphs->row_starts[row - table->rows.at];
    Strands strands = {0};
    g_array_set_size(graphs->routes, FIRST_ROUTE);
    for (uint32_t at = starts[0]; at < starts[1]; at++) {
        const uint32_t ahead = graphs->row_nodes[MIN(at + PREFETCH_DISTANCE, starts[1] - 1)];
        prefetch((uintptr_t)&graphs->nodes[ahead]);
        prefetch((uintptr_t)&graphs->nodes[ahead] - CACHE_LINE);
        const uint32_t i = graphs->row_nodes[at];
        const CallNode *node = &graphs->nodes[i];
        if (table->options->graph == GRAPH_CALLEE) {
            add_strand(graphs, &strands,
                       children ? node->total - graphs->inner_weights[i] : node->self, i, ROUTE_UP);
        } else if (!children || table->outer_nodes[i] == CALL_TREE_ROOT) {
            add_strand_from_root(graphs, &strands, i);
            add_strand(graphs, &strands, children ? node->total - node->self : 0, i, ROUTE_DOWN);
        }
    }
    return strands;
}

static Strands advance(const Graphs *graphs, const Strand *strands, uint32_t count)
{
    const CallNode *nodes = graphs->nodes;
    Strands next = {g_new(Strand, count), 0, count};
    for (uint32_t i = 0; i < count; i++) {
        const CallNode *ahead = &nodes[strands[MIN(i + PREFETCH_DISTANCE, count - 1)].node];
        prefetch((uintptr_t)ahead);
        prefetch((uintptr_t)ahead + CACHE_LINE);
        const Strand *strand = &strands[i];
        const CallNode *node = &nodes[strand->node];
        if (strand->route == ROUTE_DOWN) {
            for (uint32_t child = node->first_child; child; child = nodes[child].next_sibling)
                add_strand(graphs, &next, nodes[child].total, child, ROUTE_DOWN);
        } else if (strand->route == ROUTE_UP) {
            if (!table_is_top_node(graphs->table, node->parent))
                add_strand(graphs, &next, strand->weight, node->parent, ROUTE_UP);
        } else {
            const uint32_t step = g_array_index(graphs->routes, uint32_t, strand->route);
            if (step != CALL_TREE_ROOT)
                add_strand(graphs, &next, strand->weight, step, strand->route + 1);
        }
    }
    return next;
}

static int compare_branches(const void *a, const void *b, void *profile)
{
    const Branch *first = a;
    const Branch *second = b;
    const ProfileFunction *functions = ((const Profile *)profile)->functions.at;
    if (first->weight != second->weight)
        return first->weight > second->weight ? -1 : 1;
    return strcmp(functions[first->function].name, functions[second->function].name);
}

/* Returns the heavy branches, heaviest first, and leaves only their strands, in runs. */
static GArray *group(Graphs *graphs, Strands *strands)
{
    uint32_t *numbers = graphs->branch_numbers;
    g_autofree Branch *all = g_new(Branch, strands->count);
    uint32_t count = 0;
    const Strand *const end = strands->at + strands->count;
    for (const Strand *strand = strands->at; strand < end; strand++) {
        if (!numbers[strand->function]) {
            all[count] = (Branch){.function = strand->function};
            numbers[strand->function] = ++count;
        }
        all[numbers[strand->function] - 1].count++;
        all[numbers[strand->function] - 1].weight += strand->weight;
    }
    GArray *heavy = g_array_new(FALSE, FALSE, sizeof(Branch));
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        all[i].first = kept;
        if (is_heavy(graphs, all[i].weight)) {
            kept += all[i].count;
            g_array_append_val(heavy, all[i]);
        } else {
            numbers[all[i].function] = 0;
        }
    }
    if (count > 1) {
        Strand *ordered = g_new(Strand, kept);
        for (const Strand *strand = strands->at; strand < end; strand++)
            if (numbers[strand->function])
                ordered[all[numbers[strand->function] - 1].first++] = *strand;
        g_free(strands->at);
        *strands = (Strands){ordered, kept, kept};
    }
    for (guint i = 0; i < heavy->len; i++)
        numbers[g_array_index(heavy, Branch, i).function] = 0;
    g_array_sort_with_data(heavy, compare_branches, (void *)graphs->table->profile);
    return heavy;
}

static void append_function(const Graphs *graphs, uint32_t index)
{
    const ProfileFunction *function = &graphs->table->profile->functions.at[index];
    text_append_printable(graphs->out, function->name);
    g_string_append(graphs->out, function->is_inlined ? " (inlined)\n" : "\n");
}

static bool is_straight(const GArray *branches, uint64_t weight)
{
    return branches->len == 1 && g_array_index(branches, Branch, 0).weight == weight;
}

static void append_branches(Graphs *graphs, const Strands *strands, const GArray *branches);

/* The functions that follow without a fork, one a line, and then the fork. */
// NOLINTNEXTLINE(misc-no-recursion)
static void append_branch(Graphs *graphs, const Strands *start, Branch branch)
{
    g_auto(Strands) strands = {0};
    for (const Strands *current = start;; current = &strands) {
        append_function(graphs, branch.function);
        const Strands next = advance(graphs, current->at + branch.first, branch.count);
        strands_clear(&strands);
        strands = next;
        g_autoptr(GArray) branches = group(graphs, &strands);
        if (!is_straight(branches, branch.weight)) {
            append_branches(graphs, &strands, branches);
            return;
        }
        branch = g_array_index(branches, Branch, 0);
        g_string_append(graphs->out, graphs->indent->str);
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static void append_branches(Graphs *graphs, const Strands *strands, const GArray *branches)
{
    GString *indent = graphs->indent;
    const gsize length = indent->len;
    for (guint i = 0; i < branches->len; i++) {
        const Branch branch = g_array_index(branches, Branch, i);
        const bool is_last = i + 1 == branches->len;
        g_string_append_printf(graphs->out, "%s" OPEN_LEVEL "\n%s%c--%.2f%%--", indent->str,
                               indent->str, is_last ? ' ' : '|',
                               percent_of(branch.weight, graphs->table->whole));
        g_string_append(indent, is_last ? CLOSED_LEVEL : OPEN_LEVEL);
        append_branch(graphs, strands, branch);
        g_string_truncate(indent, length);
    }
}

static void append_graph(Graphs *graphs, const Row *row, uint64_t weight)
{
    GString *out = graphs->out;
    g_auto(Strands) strands = first_strands(graphs, row);
    g_autoptr(GArray) branches = group(graphs, &strands);
    if (is_straight(branches, weight)) {
        g_string_append(out, MARGIN "|\n" MARGIN "---");
        g_string_append(graphs->indent, "   ");
        append_branch(graphs, &strands, g_array_index(branches, Branch, 0));
    } else {
        append_branches(graphs, &strands, branches);
    }
    g_string_append_c(out, '\n');
}

void graphs_append(const Graphs *graphs, const Row *row, GString *out)
{
    const uint64_t weight = table_weight(graphs->table, row);
    if (!is_heavy(graphs, weight))
        return;
    Graphs own = *graphs;
    own.branch_numbers = g_new0(uint32_t, graphs->table->profile->functions.count);
    own.routes = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    own.indent = g_string_new(MARGIN);
    own.out = out;
    append_graph(&own, row, weight);
    g_free(own.branch_numbers);
    g_array_unref(own.routes);
    g_string_free(own.indent, TRUE);
}
