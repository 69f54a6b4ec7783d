#include "host/cli/top_view.h"

#include <inttypes.h>

#include "host/base/text.h"
#include "host/report/quality.h"
#include "host/report/table.h"

#define PLAIN "\033[m"
#define BOLD "\033[1m"
#define FAINT "\033[2m"
#define REVERSE "\033[7m"
#define KERNEL_COLOR "\033[36m"

enum {
    MAX_CELL_WIDTH = 24, /* but for the last one of a row */
    MAX_REMARKS = 2,
    LINES_AROUND_TABLE = 5, /* the title, the quality, an empty one, the headings and the keys */
};

static const double HOT_PERCENT = 5;

typedef struct {
    GString *text;
    unsigned columns;
    bool has_styles;
} Sheet;

/* Cuts or pads printable text to `width` columns; returns how many it needed, up to that. */
static unsigned append_fitted(GString *out, const char *text, unsigned width, bool pads)
{
    unsigned used = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        const gunichar character = g_utf8_get_char(text);
        const unsigned needs =
            g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
        if (used + needs > width)
            break;
        g_string_append_unichar(out, character);
        used += needs;
    }
    if (pads)
        g_string_append_printf(out, "%*s", (int)(width - used), "");
    return used;
}

G_GNUC_PRINTF(3, 4)
static void add_line(Sheet *sheet, const char *style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = text_printable(raw);
    g_string_append(sheet->text, sheet->has_styles ? style : "");
    append_fitted(sheet->text, line, sheet->columns,
                  sheet->has_styles && g_str_equal(style, REVERSE));
    g_string_append(sheet->text, sheet->has_styles ? PLAIN "\n" : "\n");
}

/* With no row, the heading. For g_free. */
static char *cell_text(const Table *table, const Row *row, SortKey key)
{
    if (!row)
        return g_strdup(sort_key_title(key));
    const RowPlace *place = &table->places.at[row->place];
    const Cell cell = table_cell(table, row, key);
    if (!cell.text)
        return g_strdup_printf("%" PRId64, cell.number);
    g_autofree char *text = text_printable(key == SORT_DSO ? place->short_dso : cell.text);
    return g_strconcat(key != SORT_SYMBOL ? "" : place->is_kernel ? "[k] " : "[.] ", text, NULL);
}

static void add_row(Sheet *sheet, const Table *table, const Row *row, const unsigned *widths)
{
    const SortOrder *order = &table->options->sort;
    g_autoptr(GString) line = g_string_new(NULL);
    const double share = row ? percent_of(table_weight(table, row), table->whole) : 0;
    if (!row)
        g_string_append(line, table->options->children ? "  Total     Self" : "   Self");
    else if (table->options->children)
        g_string_printf(line, "%6.2f%%  %6.2f%%", share, percent_of(row->self, table->whole));
    else
        g_string_printf(line, "%6.2f%%", share);
    for (unsigned i = 0; i < order->count; i++) {
        g_autofree char *text = cell_text(table, row, order->keys[i]);
        const bool is_last = i + 1 == order->count;
        append_fitted(g_string_append(line, "  "), text, is_last ? UINT_MAX : widths[i], !is_last);
    }
    const char *style = !row                                     ? REVERSE
                        : table->places.at[row->place].is_kernel ? KERNEL_COLOR
                        : share >= HOT_PERCENT                   ? BOLD
                                                                 : "";
    add_line(sheet, style, "%s", line->str);
}

/* Returns how many rows it added, below the heading. */
static unsigned add_table(Sheet *sheet, const TopView *view, uint32_t event, unsigned limit)
{
    const ReportOptions options = {.sort = view->sort, .children = view->ranks_by_total};
    g_autoptr(Table) table = table_new(view->update.profile, event, &options);
    const unsigned count = MIN(table->shown->len, limit);
    unsigned widths[SORT_KEY_COUNT] = {0};
    g_autoptr(GString) scratch = g_string_new(NULL);
    for (unsigned row = 0; row <= count; row++) {
        for (unsigned i = 0; i < view->sort.count; i++) {
            g_autofree char *text =
                cell_text(table, row ? table->shown->pdata[row - 1] : NULL, view->sort.keys[i]);
            const unsigned width = append_fitted(scratch, text, MAX_CELL_WIDTH, false);
            widths[i] = MAX(widths[i], width);
        }
    }
    for (unsigned row = 0; row <= count; row++)
        add_row(sheet, table, row ? table->shown->pdata[row - 1] : NULL, widths);
    return count;
}

/* The quality, and then what keeps it down. */
static GPtrArray *list_remarks(const LiveUpdate *update)
{
    GPtrArray *lines = quality_lines(update->profile);
    if (update->is_pulling)
        g_ptr_array_set_size(lines, 1);
    if (update->is_pulling || update->pull_problem)
        g_ptr_array_insert(lines, 1,
                           update->is_pulling
                               ? g_strdup("pulling symbols")
                               : g_strconcat("no more symbols come: ", update->pull_problem, NULL));
    g_ptr_array_set_size(lines, (int)MIN(lines->len, 1 + MAX_REMARKS));
    return lines;
}

static void fill(Sheet *sheet, const TopView *view, unsigned rows)
{
    const Profile *profile = view->update.profile;
    const uint32_t event = view->event % MAX(profile->events.count, 1);
    const double seconds = view->update.seconds;
    const bool has_event = event < profile->events.count;
    add_line(sheet, BOLD, "%s: %s, last %.1f s, %.0f samples a second%s", view->device,
             has_event ? profile->events.at[event].name : "no event", seconds,
             has_event ? (double)profile->events.at[event].samples / seconds : 0,
             view->is_paused ? " (paused)" : "");
    g_autoptr(GPtrArray) remarks = list_remarks(&view->update);
    add_line(sheet, "", "%s", (const char *)remarks->pdata[0]);
    add_line(sheet, "", "%s", "");
    /* On a screen the remarks go last, so that the table does not jump as they come and go. */
    const unsigned room = sheet->has_styles ? rows - MIN(rows, remarks->len - 1) : rows;
    unsigned count = has_event ? add_table(sheet, view, event, room) : 0;
    for (; sheet->has_styles && count < room; count++)
        add_line(sheet, "", "%s", "");
    for (guint i = 1; i < remarks->len && (!sheet->has_styles || room + i <= rows); i++)
        add_line(sheet, FAINT, "%s", (const char *)remarks->pdata[i]);
}

char *top_view_screen(const TopView *view, ScreenSize size)
{
    /* The last column stays free: clearing the rest of a full line would erase its end. */
    Sheet sheet = {g_string_new(NULL), size.columns - 1, true};
    if (view->update.profile)
        fill(&sheet, view, size.rows - MIN(size.rows, LINES_AROUND_TABLE));
    else
        add_line(&sheet, BOLD, "%s: sampling", view->device);
    const bool has_events = view->update.profile && view->update.profile->events.count > 1;
    add_line(&sheet, FAINT, "q quit   space pause   z restart   s group%s%s",
             view->has_stacks ? "   c total" : "", has_events ? "   e event" : "");
    return g_string_free(g_string_truncate(sheet.text, sheet.text->len - 1), FALSE);
}

char *top_view_text(const TopView *view, unsigned entries)
{
    Sheet sheet = {g_string_new(NULL), UINT_MAX, false};
    fill(&sheet, view, entries);
    return g_string_free(sheet.text, FALSE);
}
