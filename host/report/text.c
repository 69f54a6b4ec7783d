/* The report for people, laid out like perf report --stdio. */
#include <inttypes.h>

#include "host/base/chunks.h"
#include "host/base/text.h"
#include "host/report/graph.h"
#include "host/report/quality.h"

enum {
    SUMMARY_ROWS = 10,
    SUMMARY_GRAPH_LIMIT = 10, /* percent */
    MAX_COLUMN_WIDTH = 60,    /* a longer cell pushes the rest of its own row aside */
    CHUNK_ROWS = 16,
    NUMBER_WIDTH = 8,
    WIDE_NUMBER_WIDTH = 12,
};

static const double NS_PER_MS = 1e6;
static const double ROUNDS_TO_ZERO = 0.005;

typedef struct {
    const Table *table;
    guint row_count;
    bool show_time;
    int widths[SORT_KEY_COUNT];
    GString *line;
    const Graphs *graphs; /* may be NULL */
} Layout;

/* Returns its width. */
static int append_cell(const Table *table, const Row *row, SortKey key, GString *out)
{
    const RowPlace *place = table_place(table, row, key);
    const Cell cell = table_cell(table, row, key);
    size_t width = 0;
    if (sort_key_is_symbol(key))
        width += text_append_printable(out, place->is_kernel ? "[k] " : "[.] ");
    if (cell.text) {
        width += text_append_printable(out, sort_key_is_dso(key) ? place->short_dso : cell.text);
    } else {
        char number[sizeof "-9223372036854775808"];
        g_snprintf(number, sizeof number, "%" PRId64, cell.number);
        width += text_append_printable(out, number);
    }
    if (sort_key_is_symbol(key) && place->is_inlined)
        width += text_append_printable(out, " (inlined)");
    return (int)width;
}

static void measure_columns(Layout *layout)
{
    const Table *table = layout->table;
    const SortOrder *order = &table->options->sort;
    /* In the table's own order, which is that of memory, unless only the first few are shown. */
    const bool shows_all = layout->row_count == table->shown->len;
    const guint count = shows_all ? table->rows.count : layout->row_count;
    for (unsigned column = 0; column < order->count; column++) {
        int width = (int)strlen(sort_key_title(order->keys[column]));
        for (guint i = 0; i < count && width < MAX_COLUMN_WIDTH; i++) {
            const Row *row = shows_all ? &table->rows.at[i] : table->shown->pdata[i];
            if (row->is_hidden)
                continue;
            const int cell =
                append_cell(table, row, order->keys[column], g_string_truncate(layout->line, 0));
            width = MAX(width, cell);
        }
        layout->widths[column] = MIN(width, MAX_COLUMN_WIDTH);
    }
}

static void pad(GString *out, char filler, int count)
{
    g_string_set_size(out, out->len + (gsize)count);
    memset(out->str + out->len - count, filler, (size_t)count);
}

static void add_title(GString *titles, GString *dots, const char *title, int width)
{
    const char *gap = titles->len ? "  " : "# ";
    g_string_append_printf(titles, "%s%*s", gap, width, title);
    pad(g_string_append(dots, gap), '.', abs(width));
}

static void print_titles(const Layout *layout, FILE *out)
{
    const ReportOptions *options = layout->table->options;
    g_autoptr(GString) titles = g_string_new(NULL);
    g_autoptr(GString) dots = g_string_new(NULL);
    if (options->children)
        add_title(titles, dots, "Children", NUMBER_WIDTH);
    add_title(titles, dots, options->children ? "Self" : "Overhead", NUMBER_WIDTH);
    if (options->show_samples)
        add_title(titles, dots, "Samples", WIDE_NUMBER_WIDTH);
    if (layout->show_time)
        add_title(titles, dots, "Time (ms)", WIDE_NUMBER_WIDTH);
    for (unsigned i = 0; i < options->sort.count; i++)
        add_title(titles, dots, sort_key_title(options->sort.keys[i]), -layout->widths[i]);
    fprintf(out, "#\n%s\n%s\n#\n", g_strchomp(titles->str), dots->str);
}

static void append_percent(GString *out, double percent)
{
    /* Most rows of a long report, for which printf would take most of the time. */
    if (percent < ROUNDS_TO_ZERO)
        g_string_append(out, "     0.00%");
    else
        g_string_append_printf(out, "%9.2f%%", percent);
}

static void append_row(const Layout *layout, const Row *row, GString *out)
{
    const Table *table = layout->table;
    const ReportOptions *options = table->options;
    if (options->children)
        append_percent(out, percent_of(row->children, table->whole));
    append_percent(out, percent_of(row->self, table->whole));
    if (options->show_samples)
        g_string_append_printf(out, "  %*" PRIu64, WIDE_NUMBER_WIDTH, row->samples);
    if (layout->show_time)
        g_string_append_printf(out, "  %*.3f", WIDE_NUMBER_WIDTH,
                               (double)table_weight(table, row) / NS_PER_MS);
    int padding = 0;
    for (unsigned i = 0; i < options->sort.count; i++) {
        pad(out, ' ', MAX(padding, 0) + 2);
        padding = layout->widths[i] - append_cell(table, row, options->sort.keys[i], out);
    }
    g_string_append_c(out, '\n');
}

static void append_rows(const void *context, size_t first, size_t end, GString *out)
{
    const Layout *layout = context;
    for (size_t i = first; i < end; i++) {
        append_row(layout, layout->table->shown->pdata[i], out);
        if (layout->graphs)
            graphs_append(layout->graphs, layout->table->shown->pdata[i], out);
    }
}

static bool has_blocked_time(const Profile *profile)
{
    for (uint32_t i = 0; i < profile->events.count; i++)
        if (profile->events.at[i].unit == UNIT_BLOCKED_NS)
            return true;
    return false;
}

static void print_event(const Profile *profile, uint32_t index, const ReportOptions *options,
                        guint max_rows, FILE *out)
{
    const ProfileEvent *event = &profile->events.at[index];
    g_autoptr(Table) table = table_new(profile, index, options);
    g_autoptr(GString) line = g_string_new(NULL);
    Layout layout = {table, MIN(table->shown->len, max_rows),
                     has_blocked_time(profile) && event->unit != UNIT_COUNT, .line = line};
    g_autofree char *name = text_printable(event->name);
    fprintf(out, "# Samples: %" PRIu64 " of event '%s'\n", event->samples, name);
    if (layout.show_time)
        fprintf(out, "# Time %s: %.3f ms\n", event->unit == UNIT_BLOCKED_NS ? "blocked" : "running",
                (double)event->weight / NS_PER_MS);
    else
        fprintf(out, "# Event count (approx.): %" PRIu64 "\n", event->weight);
    measure_columns(&layout);
    print_titles(&layout, out);

    g_autoptr(Graphs) graphs =
        options->graph != GRAPH_NONE && event->has_stacks ? graphs_new(table) : NULL;
    layout.graphs = graphs;
    chunks_write(layout.row_count, CHUNK_ROWS, append_rows, &layout, out);
    fputc('\n', out);
}

static void print_events(const Profile *profile, const ReportOptions *options, guint max_rows,
                         FILE *out)
{
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const ProfileEvent *event = &profile->events.at[i];
        ReportOptions own = *options;
        if (own.graph_blocked_time && event->unit == UNIT_BLOCKED_NS)
            own.graph = GRAPH_CALLEE;
        if (event->samples)
            print_event(profile, i, &own, max_rows, out);
    }
}

static void print_quality(const Profile *profile, const char *prefix, FILE *out)
{
    g_autoptr(GPtrArray) lines = quality_lines(profile);
    for (guint i = 0; i < lines->len; i++)
        fprintf(out, "%s%s%s\n", prefix, i ? "  " : "Quality: ", (const char *)lines->pdata[i]);
}

void report_header(const Profile *profile, FILE *out)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < profile->facts->len; i++) {
        text_append_printable(g_string_append(text, "# "), profile->facts->pdata[i]);
        g_string_append_c(text, '\n');
    }
    for (uint32_t i = 0; i < profile->events.count; i++) {
        text_append_printable(g_string_append(text, "# Event: "), profile->events.at[i].name);
        g_string_append_c(text, '\n');
    }
    fprintf(out, "%s# Duration: %.3f ms\n#\n", text->str,
            (double)(profile->last_time - profile->first_time) / NS_PER_MS);
}

bool report_text(const Profile *profile, const ReportOptions *options, FILE *out, GError **error)
{
    (void)error;
    if (options->show_header)
        report_header(profile, out);
    print_quality(profile, "# ", out);
    fputs("#\n", out);
    print_events(profile, options, G_MAXUINT, out);
    return true;
}

void report_summary(const Profile *profile, FILE *out)
{
    ReportOptions options = {.graph_blocked_time = true, .graph_limit = SUMMARY_GRAPH_LIMIT};
    sort_order_parse(&options.sort, DEFAULT_SORT_ORDER, NULL);
    print_events(profile, &options, SUMMARY_ROWS, out);
    print_quality(profile, "", out);
}
