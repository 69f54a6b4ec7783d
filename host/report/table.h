/* The rows of one event, grouped by the sort keys and hottest first. */
#pragma once

#include "host/profile/call_tree.h"
#include "host/report/report.h"

#define DEFAULT_SORT_ORDER "comm,dso,symbol"
#define BRANCH_SORT_ORDER "comm,dso_from,symbol_from,symbol_to"

/* A row's values. Those of keys that are not in use are zero. */
typedef struct {
    const char *comm;
    int64_t pid, tid, cpu;
    uint64_t source; /* of a branch: a place, plus one */
} RowContext;

typedef struct {
    const char *dso, *short_dso, *symbol, *srcline, *srcfile;
    uint32_t is_kernel, is_inlined; /* of the symbol */
} RowPlace;

typedef struct {
    uint32_t context, place;
    uint64_t samples;
    uint64_t self, children; /* weights; a recursive function counts once in `children` */
    bool is_hidden;
} Row;

typedef struct {
    const Profile *profile;
    const ReportOptions *options;
    uint64_t whole; /* the weight that is 100% */
    INTERN_TABLE(RowContext) contexts;
    INTERN_TABLE(RowPlace) places;
    INTERN_TABLE(Row) rows;
    GPtrArray *shown; /* Row, in order */

    /* Top nodes are labelled with a context, and the others with a frame. */
    CallTree *tree;
    uint32_t *node_rows;
    uint32_t *outer_nodes; /* the nearest ancestor that has the same row, or CALL_TREE_ROOT */
    GStringChunk *strings;
} Table;

/* One of the two is set. */
typedef struct {
    const char *text;
    int64_t number;
} Cell;

static inline bool sort_key_is_symbol(SortKey key)
{
    return key == SORT_SYMBOL || key == SORT_SYMBOL_FROM || key == SORT_SYMBOL_TO;
}

static inline bool sort_key_is_dso(SortKey key)
{
    return key == SORT_DSO || key == SORT_DSO_FROM || key == SORT_DSO_TO;
}

bool sort_order_parse(SortOrder *order, const char *text, GError **error);
const char *sort_key_name(SortKey key);
const char *sort_key_title(SortKey key);

Table *table_new(const Profile *profile, uint32_t event, const ReportOptions *options);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* The place that a key describes. */
const RowPlace *table_place(const Table *table, const Row *row, SortKey key);

Cell table_cell(const Table *table, const Row *row, SortKey key);

/* The weight that the row is ranked by. */
static inline uint64_t table_weight(const Table *table, const Row *row)
{
    return table->options->children ? row->children : row->self;
}

static inline bool table_is_top_node(const Table *table, uint32_t node)
{
    return table->tree->nodes.at[node].parent == CALL_TREE_ROOT;
}
