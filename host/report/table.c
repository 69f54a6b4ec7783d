#include "host/report/table.h"

#include "host/base/large.h"
#include "host/base/parallel.h"

enum {
    STRING_CHUNK_SIZE = 4096
};

static const struct {
    const char *name, *alias, *title;
} sort_keys[SORT_KEY_COUNT] = {
    [SORT_COMM] = {"comm", "command", "Command"},
    [SORT_PID] = {"pid", "tgid", "Pid"},
    [SORT_TID] = {"tid", "thread", "Tid"},
    [SORT_CPU] = {"cpu", "cpu", "CPU"},
    [SORT_DSO] = {"dso", "binary", "Shared Object"},
    [SORT_SYMBOL] = {"symbol", "sym", "Symbol"},
    [SORT_SRCLINE] = {"srcline", "line", "Source:Line"},
    [SORT_SRCFILE] = {"srcfile", "file", "Source File"},
    [SORT_DSO_FROM] = {"dso_from", "dso_from", "Source Shared Object"},
    [SORT_SYMBOL_FROM] = {"symbol_from", "sym_from", "Source Symbol"},
    [SORT_DSO_TO] = {"dso_to", "dso_to", "Target Shared Object"},
    [SORT_SYMBOL_TO] = {"symbol_to", "sym_to", "Target Symbol"},
};

const char *sort_key_name(SortKey key)
{
    return sort_keys[key].name;
}

const char *sort_key_title(SortKey key)
{
    return sort_keys[key].title;
}

static bool sorts_by(const SortOrder *order, SortKey key)
{
    for (unsigned i = 0; i < order->count; i++)
        if (order->keys[i] == key)
            return true;
    return false;
}

static SortKey find_sort_key(const char *name)
{
    SortKey key = 0;
    while (key < SORT_KEY_COUNT && g_ascii_strcasecmp(name, sort_keys[key].name) != 0 &&
           g_ascii_strcasecmp(name, sort_keys[key].alias) != 0)
        key++;
    return key;
}

bool sort_order_parse(SortOrder *order, const char *text, GError **error)
{
    order->count = 0;
    g_autofree char *full = g_strconcat(*text == '+' ? DEFAULT_SORT_ORDER : "", text, NULL);
    g_auto(GStrv) names = g_strsplit_set(full, ", +", -1);
    bool is_valid = true;
    for (char **name = names; *name; name++) {
        const SortKey key = find_sort_key(*name);
        if (key == SORT_KEY_COUNT)
            is_valid &= !**name;
        else if (!sorts_by(order, key))
            order->keys[order->count++] = key;
    }
    return (is_valid && order->count) ||
           FAIL(error, STATUS_USAGE,
                "cannot sort by '%s'; the keys are comm, pid, tid, cpu, dso, symbol, srcline and "
                "srcfile, and with -b, dso_from, symbol_from, dso_to and symbol_to",
                text);
}

static RowPlace name_place(const Profile *profile, uint32_t frame, bool has_dso, bool has_symbol)
{
    const ProfileBinary *binary = profile_binary_of(profile, frame);
    const ProfileFunction *function = profile_function_of(profile, frame);
    RowPlace place = {0};
    if (has_dso) {
        place.dso = binary->name;
        place.short_dso = binary->short_name;
    }
    if (has_symbol) {
        place.symbol = function->name;
        place.is_kernel = binary->is_kernel;
        place.is_inlined = function->is_inlined;
    }
    return place;
}

static uint32_t branch_source_of(Table *table, uint32_t stack)
{
    const Profile *profile = table->profile;
    const SortOrder *order = &table->options->sort;
    const ProfileStack *stacks = profile->stacks.at;
    while (profile_function_of(profile, stacks[stack].frame)->is_inlined)
        stack = stacks[stack].caller;
    const RowPlace place =
        name_place(profile, stacks[stacks[stack].caller].frame, sorts_by(order, SORT_DSO_FROM),
                   sorts_by(order, SORT_SYMBOL_FROM));
    return INTERN(table->places, &place);
}

static uint32_t context_of(void *data, const ProfileEntry *entry)
{
    Table *table = data;
    const SortOrder *order = &table->options->sort;
    const ProfileThread *thread = &table->profile->threads.at[entry->thread];
    const RowContext context = {
        sorts_by(order, SORT_COMM) ? thread->comm : NULL,
        sorts_by(order, SORT_PID) ? thread->pid : 0,
        sorts_by(order, SORT_TID) ? thread->tid : 0,
        sorts_by(order, SORT_CPU) ? entry->cpu : 0,
        table->options->branches ? branch_source_of(table, entry->stack) + 1 : 0,
    };
    return INTERN(table->contexts, &context);
}

/* Without line tables, the function stands in. */
static const char *source_of(Table *table, uint32_t index, bool with_line)
{
    const ProfileFrame *frame = &table->profile->frames.at[index];
    if (!frame->file)
        return with_line ? profile_function_of(table->profile, index)->name : "[unknown]";
    const char *slash = table->options->full_source_paths ? NULL : strrchr(frame->file, '/');
    const char *file = slash ? slash + 1 : frame->file;
    g_autofree char *line = with_line ? g_strdup_printf("%s:%u", file, frame->line) : NULL;
    return g_string_chunk_insert_const(table->strings, line ? line : file);
}

static uint32_t place_of(Table *table, uint32_t frame)
{
    const SortOrder *order = &table->options->sort;
    RowPlace place =
        name_place(table->profile, frame, sorts_by(order, SORT_DSO) || sorts_by(order, SORT_DSO_TO),
                   sorts_by(order, SORT_SYMBOL) || sorts_by(order, SORT_SYMBOL_TO));
    if (sorts_by(order, SORT_SRCLINE))
        place.srcline = source_of(table, frame, true);
    if (sorts_by(order, SORT_SRCFILE))
        place.srcfile = source_of(table, frame, false);
    return INTERN(table->places, &place);
}

static void add_rows(Table *table)
{
    const Profile *profile = table->profile;
    const ProfileFilter *filter = table->options->filter;
    g_autofree bool *passes = filter ? profile_filter_frames(profile, filter) : NULL;
    g_autofree uint32_t *places = g_new(uint32_t, profile->frames.count);
    for (uint32_t frame = 0; frame < profile->frames.count; frame++)
        places[frame] = place_of(table, frame);

    const CallNode *nodes = table->tree->nodes.at;
    g_autofree uint32_t *contexts = LARGE_ZEROED(uint32_t, table->tree->nodes.count);
    for (uint32_t i = CALL_TREE_ROOT + 1; i < table->tree->nodes.count; i++) {
        const CallNode *node = &nodes[i];
        contexts[i] = table_is_top_node(table, i) ? node->label : contexts[node->parent];
        if (table_is_top_node(table, i))
            continue;
        const Row key = {contexts[i], places[node->label], .is_hidden = true};
        table->node_rows[i] = INTERN_BY(table->rows, &key, offsetof(Row, samples));
        Row *row = &table->rows.at[table->node_rows[i]];
        row->samples += node->self_samples;
        row->self += node->self;
        row->is_hidden &= passes && !passes[node->label];
    }
}

static void add_children(Table *table)
{
    g_autofree uint32_t *innermost = g_new0(uint32_t, table->rows.count);
    table->outer_nodes = LARGE_ZEROED(uint32_t, table->tree->nodes.count);
    for (CallTreeWalk walk = {0}; call_tree_step(table->tree, &walk);) {
        if (table_is_top_node(table, walk.node))
            continue;
        const uint32_t row = table->node_rows[walk.node];
        if (walk.leaving) {
            innermost[row] = table->outer_nodes[walk.node];
            continue;
        }
        if (innermost[row] == CALL_TREE_ROOT)
            table->rows.at[row].children += table->tree->nodes.at[walk.node].total;
        table->outer_nodes[walk.node] = innermost[row];
        innermost[row] = walk.node;
    }
}

const RowPlace *table_place(const Table *table, const Row *row, SortKey key)
{
    const uint64_t source = table->contexts.at[row->context].source;
    const bool is_source = source && (key == SORT_DSO_FROM || key == SORT_SYMBOL_FROM);
    return &table->places.at[is_source ? source - 1 : row->place];
}

static inline Cell cell_of(const Table *table, const Row *row, SortKey key)
{
    const RowContext *context = &table->contexts.at[row->context];
    const RowPlace *place = table_place(table, row, key);
    switch (key) {
    case SORT_COMM:
        return (Cell){.text = context->comm};
    case SORT_PID:
        return (Cell){.number = context->pid};
    case SORT_TID:
        return (Cell){.number = context->tid};
    case SORT_CPU:
        return (Cell){.number = context->cpu};
    case SORT_DSO:
    case SORT_DSO_FROM:
    case SORT_DSO_TO:
        return (Cell){.text = place->dso};
    case SORT_SYMBOL:
    case SORT_SYMBOL_FROM:
    case SORT_SYMBOL_TO:
        return (Cell){.text = place->symbol};
    default:
        return (Cell){.text = key == SORT_SRCLINE ? place->srcline : place->srcfile};
    }
}

Cell table_cell(const Table *table, const Row *row, SortKey key)
{
    return cell_of(table, row, key);
}

static int compare_rows(const void *a, const void *b, void *data)
{
    const Table *table = data;
    const Row *first = *(const Row *const *)a;
    const Row *second = *(const Row *const *)b;
    if (table_weight(table, first) != table_weight(table, second))
        return table_weight(table, first) > table_weight(table, second) ? -1 : 1;
    /* Of two that share their children, the one with less of its own is the caller. */
    if (first->self != second->self)
        return first->self < second->self ? -1 : 1;
    const SortOrder *order = &table->options->sort;
    for (unsigned i = 0; i < order->count; i++) {
        const Cell left = cell_of(table, first, order->keys[i]);
        const Cell right = cell_of(table, second, order->keys[i]);
        if (left.number != right.number)
            return left.number < right.number ? -1 : 1;
        if (left.text != right.text)
            return g_strcmp0(left.text, right.text);
    }
    return 0;
}

static void choose_rows(Table *table)
{
    const ReportOptions *options = table->options;
    for (uint32_t i = 0; i < table->rows.count; i++) {
        Row *row = &table->rows.at[i];
        row->is_hidden |=
            (!row->samples && !options->children) ||
            percent_of(table_weight(table, row), table->whole) < options->percent_limit;
        if (!row->is_hidden)
            g_ptr_array_add(table->shown, row);
    }
    parallel_sort(table->shown, compare_rows, table);
}

Table *table_new(const Profile *profile, uint32_t event, const ReportOptions *options)
{
    Table *table = g_new0(Table, 1);
    table->profile = profile;
    table->options = options;
    table->whole = profile->events.at[event].whole_weight;
    table->shown = g_ptr_array_new();
    table->strings = g_string_chunk_new(STRING_CHUNK_SIZE);
    g_autofree uint32_t *labels = g_new(uint32_t, profile->frames.count);
    for (uint32_t frame = 0; frame < profile->frames.count; frame++)
        labels[frame] = frame;
    table->tree = call_tree_new(profile, event, labels, context_of, table);
    table->node_rows = LARGE_ZEROED(uint32_t, table->tree->nodes.count);
    add_rows(table);
    if (options->children)
        add_children(table);
    choose_rows(table);
    return table;
}

void table_free(Table *table)
{
    intern_clear(&table->contexts.base);
    intern_clear(&table->places.base);
    intern_clear(&table->rows.base);
    g_ptr_array_unref(table->shown);
    call_tree_free(table->tree);
    g_free(table->node_rows);
    g_free(table->outer_nodes);
    g_string_chunk_free(table->strings);
    g_free(table);
}
