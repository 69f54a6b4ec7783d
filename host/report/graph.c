/* A graph is never built whole. Each level groups the strands that reached it by their next
 * function, and only groups that are heavy enough to print are followed further. */
#include "host/report/graph.h"

#include "host/base/text.h"

#define MARGIN "            "
#define OPEN_LEVEL "|          "
#define CLOSED_LEVEL "           "

/* Some weight on its way through the call tree, about to show `node`. */
typedef struct {
    uint64_t weight;
    uint32_t node;
    uint32_t route; /* where it goes next: one of these, or an index into Graphs.routes */
} Strand;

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
    uint32_t *first_nodes;   /* of each row that has a graph */
    uint32_t *next_nodes;    /* of the same row */
    uint64_t *inner_weights; /* of each node: what goes on into the same row again */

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

Graphs *graphs_new(const Table *table)
{
    const uint32_t count = table->tree->nodes.count;
    Graphs *graphs = g_new0(Graphs, 1);
    *graphs = (Graphs){.table = table,
                       .nodes = table->tree->nodes.at,
                       .first_nodes = g_new0(uint32_t, table->rows.count),
                       .next_nodes = g_new0(uint32_t, count),
                       .inner_weights = g_new0(uint64_t, count)};
    const bool children = table->options->children;
    for (uint32_t node = count - 1; node != CALL_TREE_ROOT; node--) {
        if (table_is_top_node(table, node) || (!children && !graphs->nodes[node].self))
            continue;
        const uint32_t row = table->node_rows[node];
        graphs->next_nodes[node] = graphs->first_nodes[row];
        graphs->first_nodes[row] = node;
        if (children)
            graphs->inner_weights[table->outer_nodes[node]] += graphs->nodes[node].total;
    }
    return graphs;
}

void graphs_free(Graphs *graphs)
{
    g_free(graphs->first_nodes);
    g_free(graphs->next_nodes);
    g_free(graphs->inner_weights);
    g_free(graphs);
}

static void add_strand(GArray *strands, uint64_t weight, uint32_t node, uint32_t route)
{
    const Strand strand = {weight, node, route};
    if (weight)
        g_array_append_val(strands, strand);
}

static void add_strand_from_root(Graphs *graphs, GArray *strands, uint32_t leaf)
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
    add_strand(strands, nodes[leaf].self, route[0], start + 1);
}

/* As in perf: a row's own samples show their whole stack. With --children, the rest show the stack
 * from the row's function on, to its callees or to its callers. */
static GArray *first_strands(Graphs *graphs, const Row *row)
{
    const Table *table = graphs->table;
    const bool children = table->options->children;
    GArray *strands = g_array_new(FALSE, FALSE, sizeof(Strand));
    g_array_set_size(graphs->routes, FIRST_ROUTE);
    for (uint32_t i = graphs->first_nodes[row - table->rows.at]; i; i = graphs->next_nodes[i]) {
        const CallNode *node = &graphs->nodes[i];
        if (table->options->graph == GRAPH_CALLEE) {
            add_strand(strands, children ? node->total - graphs->inner_weights[i] : node->self, i,
                       ROUTE_UP);
        } else if (!children || table->outer_nodes[i] == CALL_TREE_ROOT) {
            add_strand_from_root(graphs, strands, i);
            add_strand(strands, children ? node->total - node->self : 0, i, ROUTE_DOWN);
        }
    }
    return strands;
}

static GArray *advance(const Graphs *graphs, const Strand *strands, uint32_t count)
{
    const CallNode *nodes = graphs->nodes;
    GArray *next = g_array_sized_new(FALSE, FALSE, sizeof(Strand), count);
    for (const Strand *strand = strands; strand < strands + count; strand++) {
        const CallNode *node = &nodes[strand->node];
        if (strand->route == ROUTE_DOWN) {
            for (uint32_t child = node->first_child; child; child = nodes[child].next_sibling)
                add_strand(next, nodes[child].total, child, ROUTE_DOWN);
        } else if (strand->route == ROUTE_UP) {
            if (!table_is_top_node(graphs->table, node->parent))
                add_strand(next, strand->weight, node->parent, ROUTE_UP);
        } else {
            const uint32_t step = g_array_index(graphs->routes, uint32_t, strand->route);
            if (step != CALL_TREE_ROOT)
                add_strand(next, strand->weight, step, strand->route + 1);
        }
    }
    return next;
}

static uint32_t function_of(const Graphs *graphs, const Strand *strand)
{
    return graphs->table->profile->frames.at[graphs->nodes[strand->node].label].function;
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

/* Reorders the strands by branch, and returns the heavy branches, heaviest first. */
static GArray *group(Graphs *graphs, GArray *strands)
{
    uint32_t *numbers = graphs->branch_numbers;
    g_autofree Strand *unordered = g_memdup2(strands->data, strands->len * sizeof(Strand));
    g_autofree Branch *all = g_new(Branch, strands->len);
    uint32_t count = 0;
    for (guint i = 0; i < strands->len; i++) {
        const uint32_t function = function_of(graphs, &unordered[i]);
        if (!numbers[function]) {
            all[count] = (Branch){.function = function};
            numbers[function] = ++count;
        }
        all[numbers[function] - 1].count++;
        all[numbers[function] - 1].weight += unordered[i].weight;
    }
    for (uint32_t i = 0, end = 0; i < count; i++)
        all[i].first = end += all[i].count;
    for (guint i = 0; count > 1 && i < strands->len; i++) {
        Branch *branch = &all[numbers[function_of(graphs, &unordered[i])] - 1];
        g_array_index(strands, Strand, --branch->first) = unordered[i];
    }
    GArray *heavy = g_array_new(FALSE, FALSE, sizeof(Branch));
    for (uint32_t i = 0; i < count; i++) {
        numbers[all[i].function] = 0;
        all[i].first = count > 1 ? all[i].first : 0;
        if (is_heavy(graphs, all[i].weight))
            g_array_append_val(heavy, all[i]);
    }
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

static void append_branches(Graphs *graphs, const GArray *strands, const GArray *branches);

/* The functions that follow without a fork, one a line, and then the fork. */
// NOLINTNEXTLINE(misc-no-recursion)
static void append_branch(Graphs *graphs, const GArray *start, Branch branch)
{
    g_autoptr(GArray) strands = NULL;
    for (const GArray *current = start;; current = strands) {
        append_function(graphs, branch.function);
        GArray *next = advance(graphs, &g_array_index(current, Strand, branch.first), branch.count);
        g_clear_pointer(&strands, g_array_unref);
        strands = next;
        g_autoptr(GArray) branches = group(graphs, strands);
        if (!is_straight(branches, branch.weight)) {
            append_branches(graphs, strands, branches);
            return;
        }
        branch = g_array_index(branches, Branch, 0);
        g_string_append(graphs->out, graphs->indent->str);
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static void append_branches(Graphs *graphs, const GArray *strands, const GArray *branches)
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
    g_autoptr(GArray) strands = first_strands(graphs, row);
    g_autoptr(GArray) branches = group(graphs, strands);
    if (is_straight(branches, weight)) {
        g_string_append(out, MARGIN "|\n" MARGIN "---");
        g_string_append(graphs->indent, "   ");
        append_branch(graphs, strands, g_array_index(branches, Branch, 0));
    } else {
        append_branches(graphs, strands, branches);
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
