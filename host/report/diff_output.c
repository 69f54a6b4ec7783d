#include "host/report/diff_output.h"

#include <inttypes.h>
#include <math.h>

#include "host/base/text.h"
#include "host/report/html.h"
#include "host/report/json.h"
#include "host/report/junit.h"

static const char *const verdict_names[] = {
    [VERDICT_UNCLEAR] = "unclear", [VERDICT_FASTER] = "faster", [VERDICT_SLOWER] = "slower",
    [VERDICT_MOVED] = "moved",     [VERDICT_FAILED] = "failed",
};

typedef struct {
    char text[64];
} Figure;

static double change_percent(double ratio)
{
    return 100 * (ratio - 1);
}

static double row_ratio(const DiffRow *row)
{
    return row->cost[DIFF_BEFORE] > 0 ? row->cost[DIFF_AFTER] / row->cost[DIFF_BEFORE] : INFINITY;
}

static Figure format_change(double ratio, const char *if_infinite)
{
    Figure figure;
    if (isfinite(ratio))
        g_snprintf(figure.text, sizeof figure.text, "%+.1f%%", change_percent(ratio));
    else
        g_strlcpy(figure.text, if_infinite, sizeof figure.text);
    return figure;
}

static Figure format_interval(Interval ratio)
{
    Figure figure;
    g_snprintf(figure.text, sizeof figure.text, "%s to %s", format_change(ratio.low, "any").text,
               format_change(ratio.high, "any").text);
    return figure;
}

static Figure format_cost(const Diff *diff, double cost)
{
    Figure figure;
    g_snprintf(figure.text, sizeof figure.text, diff->unit == UNIT_COUNT ? "%.3f M" : "%.1f ms",
               cost / 1e6);
    return figure;
}

static char *name_row(const DiffRow *row)
{
    if (!row->binary)
        return g_strdup("total");
    return g_strdup_printf("%s (%s)", row->symbol ? row->symbol : "[no name]", row->binary);
}

static char *describe_change(const Diff *diff, const DiffRow *row)
{
    return g_strdup_printf("%s, from %s to %s of %s (interval: %s)",
                           format_change(row_ratio(row), "new").text,
                           format_cost(diff, row->cost[DIFF_BEFORE]).text,
                           format_cost(diff, row->cost[DIFF_AFTER]).text, diff->event,
                           format_interval(row->ratio).text);
}

/* The total, then the functions. */
static GPtrArray *rows_to_show(const DiffReport *report, const Diff *diff)
{
    GPtrArray *rows = g_ptr_array_new();
    g_ptr_array_add(rows, (DiffRow *)&diff->total);
    for (guint i = 0; i < diff->rows->len; i++) {
        DiffRow *row = diff->rows->pdata[i];
        if (row->percent >= report->percent_limit || row->verdict == VERDICT_FAILED)
            g_ptr_array_add(rows, row);
    }
    return rows;
}

char *diff_describe_failure(const DiffReport *report)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < report->diffs->len; i++) {
        const Diff *diff = report->diffs->pdata[i];
        g_autoptr(GPtrArray) rows = rows_to_show(report, diff);
        for (guint k = 0; k < rows->len; k++) {
            const DiffRow *row = rows->pdata[k];
            if (row->verdict != VERDICT_FAILED)
                continue;
            g_autofree char *name = name_row(row);
            g_autofree char *change = describe_change(diff, row);
            g_autofree char *line = g_strconcat(diff->name ? diff->name : "",
                                                diff->name ? ": " : "", name, ": ", change, NULL);
            g_string_append_c(text, '\n');
            text_append_printable(text, line);
        }
    }
    return text->len ? g_strdup(text->str) : NULL;
}

static void write_table(const DiffReport *report, const Diff *diff, FILE *out)
{
    static const char columns[] = "%12s %12s %9s  %-20s %-7s %s\n";
    g_autofree char *title = g_strdup_printf(
        "%s%s%s a run; runs: %" PRIu32 " before, %" PRIu32 " after; samples: %" PRIu64
        " before, %" PRIu64 " after",
        diff->name ? diff->name : "", diff->name ? ": " : "", diff->event, diff->runs[DIFF_BEFORE],
        diff->runs[DIFF_AFTER], diff->samples[DIFF_BEFORE], diff->samples[DIFF_AFTER]);
    g_autofree char *printable_title = text_printable(title);
    fprintf(out, "%s\n\n", printable_title);
    fprintf(out, columns, "Before", "After", "Change", "Interval", "Verdict", "Function");
    g_autoptr(GPtrArray) rows = rows_to_show(report, diff);
    for (guint i = 0; i < rows->len; i++) {
        const DiffRow *row = rows->pdata[i];
        g_autofree char *name = name_row(row);
        g_autofree char *printable = text_printable(name);
        fprintf(out, columns, format_cost(diff, row->cost[DIFF_BEFORE]).text,
                format_cost(diff, row->cost[DIFF_AFTER]).text,
                format_change(row_ratio(row), "new").text, format_interval(row->ratio).text,
                row->verdict == VERDICT_UNCLEAR ? "" : verdict_names[row->verdict], printable);
    }
}

void diff_write_text(const DiffReport *report, FILE *out)
{
    for (guint i = 0; i < report->diffs->len; i++) {
        fputs(i ? "\n" : "", out);
        write_table(report, report->diffs->pdata[i], out);
    }
}

static json_t *change_to_json(double ratio)
{
    return isfinite(ratio) ? report_json_percent(change_percent(ratio)) : json_null();
}

static json_t *row_to_json(const DiffRow *row)
{
    json_t *symbol = row->symbol ? report_json_text(row->symbol) : json_null();
    return json_pack("{so* so* sf sf so so so ss}", "symbol", row->binary ? symbol : NULL, "dso",
                     row->binary ? report_json_text(row->binary) : NULL, "before",
                     rint(row->cost[DIFF_BEFORE]), "after", rint(row->cost[DIFF_AFTER]),
                     "change_percent", change_to_json(row_ratio(row)), "low_percent",
                     change_to_json(row->ratio.low), "high_percent",
                     change_to_json(row->ratio.high), "verdict", verdict_names[row->verdict]);
}

static json_t *side_to_json(const Diff *diff, DiffSide side)
{
    return json_pack("{sI sI}", "runs", (json_int_t)diff->runs[side], "samples",
                     (json_int_t)diff->samples[side]);
}

static json_t *diff_to_json(const DiffReport *report, const Diff *diff)
{
    g_autoptr(GPtrArray) rows = rows_to_show(report, diff);
    json_t *functions = json_array();
    for (guint i = 1; i < rows->len; i++)
        json_array_append_new(functions, row_to_json(rows->pdata[i]));
    return json_pack("{so* sb so ss so so so so}", "device",
                     diff->name ? report_json_text(diff->name) : NULL, "failed", diff->failed,
                     "event", report_json_text(diff->event), "unit",
                     diff->unit == UNIT_COUNT ? "count" : "ns", "before",
                     side_to_json(diff, DIFF_BEFORE), "after", side_to_json(diff, DIFF_AFTER),
                     "total", row_to_json(&diff->total), "functions", functions);
}

void diff_write_json(const DiffReport *report, FILE *out)
{
    json_auto_t *devices = json_array();
    bool failed = false;
    for (guint i = 0; i < report->diffs->len; i++) {
        const Diff *diff = report->diffs->pdata[i];
        json_array_append_new(devices, diff_to_json(report, diff));
        failed |= diff->failed;
    }
    json_auto_t *farm = json_pack("{sb sO}", "failed", failed, "devices", devices);
    const bool is_farm = ((const Diff *)report->diffs->pdata[0])->name != NULL;
    json_dumpf(is_farm ? farm : json_array_get(devices, 0), out, REPORT_JSON_FLAGS);
    fputc('\n', out);
}

void diff_write_junit(const DiffReport *report, FILE *out)
{
    JunitSuite suite = {0};
    for (guint i = 0; i < report->diffs->len; i++) {
        const Diff *diff = report->diffs->pdata[i];
        g_autoptr(GPtrArray) rows = rows_to_show(report, diff);
        for (guint k = 0; k < rows->len; k++) {
            const DiffRow *row = rows->pdata[k];
            g_autofree char *name = name_row(row);
            g_autofree char *change = describe_change(diff, row);
            const JunitOutcome outcome =
                row->verdict == VERDICT_FAILED ? JUNIT_FAILURE : JUNIT_PASSED;
            if (row->is_gated)
                junit_add(&suite, &(JunitCase){diff->name ? diff->name : "diff", name, outcome,
                                               .message = change});
        }
    }
    g_autofree char *document = junit_finish(&suite, "devprof diff");
    fputs(document, out);
}

void diff_write_html(const DiffReport *report, Profile *const *profiles, char *const *labels,
                     FILE *out)
{
    const Diff *diff = report->diffs->pdata[0];
    g_autoptr(GPtrArray) rows = rows_to_show(report, diff);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    for (guint i = 0; i < rows->len; i++) {
        const DiffRow *row = rows->pdata[i];
        g_autofree char *name = name_row(row);
        g_autofree char *change = describe_change(diff, row);
        if (row == &diff->total || row->verdict != VERDICT_UNCLEAR)
            g_ptr_array_add(
                notes, g_strconcat(verdict_names[row->verdict], " ", name, ": ", change, NULL));
    }
    HtmlSide sides[DIFF_SIDES];
    for (DiffSide side = DIFF_BEFORE; side < DIFF_SIDES; side++)
        sides[side] = (HtmlSide){profiles[side], labels[side], 1.0 / diff->runs[side]};
    report_html_diff(&sides[DIFF_BEFORE], &sides[DIFF_AFTER], (const char *const *)notes->pdata,
                     out);
}
