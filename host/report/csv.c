/* One table for all events, as RFC 4180 has it. */
#include <inttypes.h>

#include "host/base/text.h"
#include "host/report/table.h"

/* A spreadsheet would run a cell that starts like a formula, so such text gets an apostrophe. */
static void append_text(GString *line, const char *text)
{
    g_autoptr(GString) cell = g_string_new(NULL);
    const char first = text[strspn(text, " ")];
    if (first && strchr("=+-@", first))
        g_string_append_c(cell, '\'');
    text_append_printable(cell, text);
    const char *quote = strpbrk(cell->str, "\",;") ? "\"" : "";
    g_string_replace(cell, "\"", "\"\"", 0);
    g_string_append_printf(line, "%s%s%s,", quote, cell->str, quote);
}

static void append_row(const Table *table, const Row *row, GString *line)
{
    const SortOrder *order = &table->options->sort;
    for (unsigned i = 0; i < order->count; i++) {
        const Cell cell = table_cell(table, row, order->keys[i]);
        if (cell.text)
            append_text(line, cell.text);
        else
            g_string_append_printf(line, "%" PRId64 ",", cell.number);
    }
    g_string_append_printf(line, "%" PRIu64 ",%" PRIu64 ",%.2f", row->samples, row->self,
                           percent_of(row->self, table->whole));
    if (table->options->children)
        g_string_append_printf(line, ",%.2f", percent_of(row->children, table->whole));
}

bool report_csv(const Profile *profile, const ReportOptions *options, FILE *out, GError **error)
{
    (void)error;
    fputs("event,", out);
    for (unsigned i = 0; i < options->sort.count; i++)
        fprintf(out, "%s,", sort_key_name(options->sort.keys[i]));
    fprintf(out, "samples,period,self_percent%s\n", options->children ? ",children_percent" : "");
    g_autoptr(GString) line = g_string_new(NULL);
    for (uint32_t event = 0; event < profile->events.count; event++) {
        if (!profile->events.at[event].samples)
            continue;
        g_autoptr(Table) table = table_new(profile, event, options);
        for (guint i = 0; i < table->shown->len; i++) {
            append_text(g_string_truncate(line, 0), profile->events.at[event].name);
            append_row(table, table->shown->pdata[i], line);
            fprintf(out, "%s\n", line->str);
        }
    }
    return true;
}
