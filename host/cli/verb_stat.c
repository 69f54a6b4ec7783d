#include <math.h>

#include "host/base/text.h"
#include "host/capture/conditions.h"
#include "host/capture/counting.h"
#include "host/cli/output.h"
#include "host/cli/run_flags.h"
#include "host/device/android.h"
#include "host/report/json.h"

static const Counter *counter_at(const Counts *counts, guint index)
{
    return &g_array_index(counts->counters, Counter, index);
}

/* The mean of the counter with this name, whatever its modifiers; zero without one. */
static double mean_of(const Counts *counts, const char *name)
{
    for (guint i = 0; i < counts->counters->len; i++) {
        const Counter *counter = counter_at(counts, i);
        if (g_str_has_prefix(counter->name, name) && strchr(":", counter->name[strlen(name)]))
            return spread_of(counter->values).mean;
    }
    return 0;
}

static char *describe_ratio(const Counts *counts, const Counter *counter, double mean)
{
    static const struct {
        const char *event, *per, *meaning;
        double scale;
    } ratios[] = {{"cycles", "task-clock", "GHz", 1},
                  {"instructions", "cycles", "per cycle", 1},
                  {"branch-misses", "branches", "% of branches", 100},
                  {"cache-misses", "cache-references", "% of references", 100}};
    if (counter->is_time)
        return g_strdup_printf("# %.3f CPUs busy",
                               mean / 1e9 / spread_of(counts->elapsed_seconds).mean);
    for (size_t i = 0; i < G_N_ELEMENTS(ratios); i++) {
        const double divisor = mean_of(counts, ratios[i].per);
        if (g_str_has_prefix(counter->name, ratios[i].event) && divisor > 0)
            return g_strdup_printf("# %.2f %s", ratios[i].scale * mean / divisor,
                                   ratios[i].meaning);
    }
    return g_strdup("");
}

static void append_spread(GString *line, const GArray *values)
{
    const Spread spread = spread_of(values);
    if (values->len > 1 && spread.mean > 0)
        g_string_append_printf(line, "  ( +- %.2f%% )",
                               100 * spread.deviation / sqrt(values->len) / spread.mean);
}

static void print_counter(const Counts *counts, const Counter *counter, FILE *out)
{
    g_autofree char *name = text_printable(counter->name);
    if (!counter->values->len) {
        fprintf(out, "%18s       %s\n", counter->supported ? "<not counted>" : "<not available>",
                name);
        return;
    }
    const double mean = spread_of(counter->values).mean;
    g_autofree char *ratio = describe_ratio(counts, counter, mean);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%18.*f %-5s %-24s %-22s", counter->is_time ? 2 : 0,
                    counter->is_time ? mean / 1e6 : mean, counter->is_time ? "msec" : "", name,
                    ratio);
    append_spread(line, counter->values);
    if (counter->running_percent < 99.995)
        g_string_append_printf(line, "  (scaled from %.2f%% of the time)",
                               counter->running_percent);
    fprintf(out, "%s\n", g_strchomp(line->str));
}

static void print_text(const Counts *counts, FILE *out)
{
    fputc('\n', out);
    for (guint i = 0; i < counts->counters->len; i++)
        print_counter(counts, counter_at(counts, i), out);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%18.6f seconds elapsed", spread_of(counts->elapsed_seconds).mean);
    if (counts->elapsed_seconds->len > 1)
        g_string_append_printf(line, ", the mean of %u runs", counts->elapsed_seconds->len);
    append_spread(line, counts->elapsed_seconds);
    fprintf(out, "\n%s\n", line->str);
}

static json_t *values_json(const GArray *values)
{
    const Spread spread = spread_of(values);
    json_t *each = json_array();
    for (guint i = 0; i < values->len; i++)
        json_array_append_new(each, json_real(g_array_index(values, double, i)));
    return json_pack("{so? so? so}", "mean", values->len ? json_real(spread.mean) : NULL, "stddev",
                     values->len ? json_real(spread.deviation) : NULL, "values", each);
}

static void print_json(const Counts *counts, FILE *out)
{
    json_t *events = json_array();
    for (guint i = 0; i < counts->counters->len; i++) {
        const Counter *counter = counter_at(counts, i);
        json_t *event =
            json_pack("{so ss sb so}", "name", report_json_text(counter->name), "unit",
                      counter->is_time ? "ns" : "count", "available", counter->supported,
                      "running_percent", report_json_percent(counter->running_percent));
        json_object_update_new(event, values_json(counter->values));
        json_array_append_new(events, event);
    }
    json_t *root = json_pack("{si so so}", "runs", counts->elapsed_seconds->len, "elapsed_seconds",
                             values_json(counts->elapsed_seconds), "events", events);
    json_dumpf(root, out, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    fputc('\n', out);
    json_decref(root);
}

static bool print_counts(const Counts *counts, bool json, Output *output, GError **error)
{
    if (!counts->elapsed_seconds || !counts->elapsed_seconds->len)
        return true;
    if (counts->output_ends_mid_line)
        putchar('\n');
    if (!output_open(output, error))
        return false;
    (json ? print_json : print_text)(counts, output->stream);
    return output_close(output, error);
}

static Status run(Invocation *invocation, GError **error)
{
    g_auto(RunTarget) target = {0};
    g_auto(TargetFlags) flags = {0};
    g_auto(GStrv) events = NULL;
    uint64_t repeats = 1;
    const char *governor = NULL;
    bool json = false;
    Output output = {.no_pager = true};
    const FlagTable target_table = target_flags(&flags, &target);
    const Option own[] = {
        {"event", 'e', OPTION_LIST, &events, "EVENT,...",
         "see 'devprof list' (default: the usual eight)"},
        {"repeat", 'r', OPTION_COUNT, &repeats, "N",
         "measure N times, and show the mean and its error"},
        {"governor", 0, OPTION_STRING, &governor, "NAME",
         "hold the CPUs at this governor meanwhile"},
        {"output", 'o', OPTION_STRING, &output.path, "FILE", "write the counts there"},
        {"json", 0, OPTION_FLAG, &json, NULL, "print one JSON line"},
        {0}};
    if (!cli_parse(invocation, (const Option *[]){target_table.options, own, NULL}, error) ||
        !target_flags_apply(&flags, invocation, &target, error) ||
        !output_check(&output, "", error))
        return STATUS_OK;
    g_autoptr(Device) device = cli_open_device(invocation, error);
    if (!device)
        return STATUS_OK;
    const RunUser user = run_user_on_terminal(invocation, &target);
    g_auto(Counts) counts = {0};
    g_autoptr(GError) failure = NULL;
    android_allow_events(device);
    if (!governor || conditions_set_governor(device, governor, &failure))
        counting_run(device->session, events, &target, repeats, &user, &counts, &failure);
    print_counts(&counts, json, &output, failure ? NULL : &failure);
    if (device_restore_settings(device, error) && failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    return STATUS_OK;
}

const Verb verb_stat = {
    .name = "stat",
    .summary = "Count events over a command, processes or a whole device",
    .synopsis = "[options] [-- COMMAND ARGS...]",
    .examples =
        "  devprof --ssh root@board stat -r 5 -- ./app\n"
        "  devprof --serial X --root stat -a --duration 10 -e '{cycles,instructions}' --json\n",
    .uses_device = true,
    .takes_command = true,
    .run = run,
};
