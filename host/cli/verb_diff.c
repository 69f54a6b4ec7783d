#include <math.h>

#include "host/cli/analysis_flags.h"
#include "host/cli/cli.h"
#include "host/cli/output.h"
#include "host/fleet/folder.h"
#include "host/fleet/result.h"
#include "host/report/diff_output.h"
#include "host/report/quality.h"
#include "host/report/report.h"

typedef struct {
    const char *name, *extension;
    void (*write)(const DiffReport *report, FILE *out); /* NULL for the page, which needs stacks */
} DiffFormat;

static const DiffFormat formats[] = {
    {"text", ".txt", diff_write_text},
    {"json", ".json", diff_write_json},
    {"junit", ".xml", diff_write_junit},
    {"html", ".html", NULL},
};

typedef struct {
    const Console *console;
    char **sides;
    const char *format_name;
    const DiffFormat *format;
    double confidence;
    DiffOptions options;
    DiffReport report;
    Output output;
    Gates gates;
    SymbolPaths paths;
    SampleFlags samples;
    GPtrArray *merged;   /* for the page: a Profile for each side */
    GHashTable *notices; /* those given so far, since repeats tend to have the same */
    unsigned skipped_devices;
} Comparison;

static void comparison_clear(Comparison *comparison)
{
    g_ptr_array_unref(comparison->report.diffs);
    g_ptr_array_unref(comparison->merged);
    g_hash_table_unref(comparison->notices);
    symbol_paths_clear(&comparison->paths);
    sample_flags_clear(&comparison->samples);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Comparison, comparison_clear)

static const DiffFormat *find_format(const char *name, const char *output)
{
    for (const DiffFormat *format = formats; format < formats + G_N_ELEMENTS(formats); format++)
        if (name ? g_ascii_strcasecmp(name, format->name) == 0
                 : output && g_str_has_suffix(output, format->extension))
            return format;
    return name ? NULL : formats;
}

static bool interpret(Comparison *comparison, GError **error)
{
    if (g_strv_length(comparison->sides) != DIFF_SIDES)
        return FAIL(error, STATUS_USAGE,
                    "diff takes BEFORE and AFTER, each a recording or a folder of them");
    comparison->format = find_format(comparison->format_name, comparison->output.path);
    if (!comparison->format)
        return FAIL(error, STATUS_USAGE, "unknown format '%s'; use one of text, json, junit, html",
                    comparison->format_name);
    if (comparison->confidence < 50 || comparison->confidence > 99.99)
        return FAIL(error, STATUS_USAGE, "--confidence takes a percentage from 50 to 99.99");
    if (comparison->options.min_share > 100)
        return FAIL(error, STATUS_USAGE, "--min-share takes at most 100");
    comparison->options.risk = 100 - comparison->confidence;
    return gates_validate(&comparison->gates, error);
}

static bool parse(Invocation *invocation, Comparison *comparison, GError **error)
{
    const Option own[] = {{"fail-above", 0, OPTION_NUMBER, &comparison->options.fail_above,
                           "PERCENT", "exit 6 if the total or a function is surely slower by more"},
                          {"min-share", 0, OPTION_NUMBER, &comparison->options.min_share, "PERCENT",
                           "a function with less of the total cannot fail (default: 2)"},
                          {"confidence", 0, OPTION_NUMBER, &comparison->confidence, "PERCENT",
                           "that all of the intervals hold at once (default: 90)"},
                          {"percent-limit", 0, OPTION_NUMBER, &comparison->report.percent_limit,
                           "PERCENT", "hide functions with less of the total (default: 0.5)"},
                          {"output", 'o', OPTION_STRING, &comparison->output.path, "FILE",
                           "write to FILE, in the format that its extension names"},
                          {"format", 0, OPTION_STRING, &comparison->format_name, "FORMAT",
                           "text, json, junit or html"},
                          {"no-pager", 0, OPTION_FLAG, &comparison->output.no_pager, NULL,
                           "do not page on a terminal"},
                          {0}};
    const FlagTable samples = sample_flags(&comparison->samples);
    const FlagTable symbols = symbol_flags(&comparison->paths);
    const FlagTable gates = gate_flags(&comparison->gates);
    if (!cli_parse(invocation,
                   (const Option *[]){own, samples.options, symbols.options, gates.options, NULL},
                   error))
        return false;
    comparison->sides = invocation->operands;
    return interpret(comparison, error);
}

static void notice_once(Comparison *comparison, const char *subject, const char *text)
{
    if (g_hash_table_add(comparison->notices, g_strdup(text)))
        console_notice(comparison->console, "%s: %s", subject, text);
}

static void give_notices(Comparison *comparison, const Profile *profile, uint32_t event)
{
    g_autoptr(GArray) gaps = quality_gaps(profile);
    for (guint i = 0; i < gaps->len; i++) {
        const QualityGap *gap = &g_array_index(gaps, QualityGap, i);
        if (g_str_equal(gap->what, "names"))
            notice_once(comparison, gap->binary->name, gap->cause);
    }
    if (profile_lost_samples(profile))
        notice_once(comparison, "samples were lost", "the others count for more in their place");
    for (uint32_t i = event + 1; i < profile->events.count; i++)
        if (profile->events.at[i].samples)
            notice_once(comparison, profile->events.at[event].name,
                        "only this event is compared; pick another with -e");
}

static bool add_run(Comparison *comparison, Diff *diff, DiffSide side, const char *path,
                    GError **error)
{
    if (!output_check(&comparison->output, path, error))
        return false;
    const ProfileDetail detail = {.leaves_only = true, .thread_names_only = true};
    g_autoptr(Profile) profile =
        sample_flags_analyze(&comparison->samples, path, &comparison->paths, detail, error);
    if (!profile || !profile_check_whole(profile, path, error))
        return false;
    const uint32_t event = report_first_event(profile);
    give_notices(comparison, profile, event);
    if (gates_check(&comparison->gates, profile, error) &&
        diff_add_run(diff, side, profile, event, error))
        return true;
    g_prefix_error(error, "%s: ", path);
    return false;
}

static bool merge_runs(Comparison *comparison, const GPtrArray *runs, GError **error)
{
    Profile *profile = profile_new((ProfileDetail){.inlines = comparison->samples.inlines});
    g_ptr_array_add(comparison->merged, profile);
    for (guint i = 0; i < runs->len; i++) {
        g_autoptr(Analysis) analysis = analysis_open(runs->pdata[i], &comparison->paths, error);
        if (!analysis || !analysis_add_to(analysis, &comparison->samples.analysis, profile, error))
            return false;
    }
    return profile_filter(profile, &comparison->samples.filter, error);
}

/* `device` is NULL unless the sides are a farm's folders. */
static bool compare(Comparison *comparison, const char *device, GError **error)
{
    g_autoptr(Diff) diff = diff_new(device);
    for (DiffSide side = DIFF_BEFORE; side < DIFF_SIDES; side++) {
        g_autofree char *path = g_build_filename(comparison->sides[side], device, NULL);
        g_autoptr(GPtrArray) runs =
            result_check(path, error) ? folder_list_runs(path, error) : NULL;
        if (!runs)
            return false;
        for (guint i = 0; i < runs->len; i++)
            if (!add_run(comparison, diff, side, runs->pdata[i], error))
                return false;
        if (!comparison->format->write && !merge_runs(comparison, runs, error))
            return false;
    }
    if (diff->runs[DIFF_BEFORE] == 1 && diff->runs[DIFF_AFTER] == 1)
        notice_once(comparison, "one run a side",
                    "the intervals cover only sampling noise; use `record --repeat 5` to cover "
                    "the noise between runs");
    diff_conclude(diff, &comparison->options);
    g_ptr_array_add(comparison->report.diffs, g_steal_pointer(&diff));
    return true;
}

static bool has_device(GPtrArray *devices, const char *name)
{
    return g_ptr_array_find_with_equal_func(devices, name, g_str_equal, NULL);
}

static void skip_device(Comparison *comparison, const char *name, const char *why)
{
    console_notice(comparison->console, "%s is left out: %s", name, why);
    comparison->skipped_devices++;
}

/* A device that failed in one job must not keep the others from being judged. */
static bool compare_farms(Comparison *comparison, GPtrArray *before, GPtrArray *after,
                          GError **error)
{
    if (!comparison->format->write)
        return FAIL(error, STATUS_USAGE,
                    "a page shows one device; name its folder on each side, such as %s",
                    (const char *)before->pdata[0]);
    comparison->options.risk /= before->len;
    for (guint i = 0; i < after->len; i++)
        if (!has_device(before, after->pdata[i]))
            skip_device(comparison, after->pdata[i], "it has no recording from before");
    for (guint i = 0; i < before->len; i++) {
        g_autoptr(GError) failure = NULL;
        if (!has_device(after, before->pdata[i])) {
            skip_device(comparison, before->pdata[i], "it has no recording from after");
        } else if (!compare(comparison, before->pdata[i], &failure)) {
            if (error_status(failure) != STATUS_PARTIAL) {
                g_propagate_error(error, g_steal_pointer(&failure));
                return false;
            }
            skip_device(comparison, before->pdata[i], failure->message);
        }
    }
    return comparison->report.diffs->len ||
           FAIL(error, STATUS_USAGE,
                "no device has whole recordings on both sides; to compare two devices, name their "
                "own folders");
}

/* Empty unless `path` is a farm's folder. */
static GPtrArray *list_devices(const char *path)
{
    g_autoptr(GPtrArray) own_runs = folder_list_runs(path, NULL);
    return own_runs ? g_ptr_array_new() : folder_list_devices(path);
}

static bool compare_sides(Comparison *comparison, GError **error)
{
    g_autoptr(GPtrArray) before = list_devices(comparison->sides[DIFF_BEFORE]);
    g_autoptr(GPtrArray) after = list_devices(comparison->sides[DIFF_AFTER]);
    return before->len && after->len ? compare_farms(comparison, before, after, error)
                                     : compare(comparison, NULL, error);
}

static bool conclude(Comparison *comparison, GError **error)
{
    if (!output_open(&comparison->output, error))
        return false;
    if (comparison->format->write)
        comparison->format->write(&comparison->report, comparison->output.stream);
    else
        diff_write_html(&comparison->report, (Profile *const *)comparison->merged->pdata,
                        comparison->sides, comparison->output.stream);
    if (!output_close(&comparison->output, error))
        return false;
    g_autofree char *failure = diff_describe_failure(&comparison->report);
    if (failure)
        return FAIL(error, STATUS_GATE, "slower by more than --fail-above %g:%s",
                    comparison->options.fail_above, failure);
    return !comparison->skipped_devices ||
           FAIL(error, STATUS_PARTIAL, "%u of the devices could not be compared; record them again",
                comparison->skipped_devices);
}

static Status run(Invocation *invocation, GError **error)
{
    g_auto(Comparison) comparison = {
        .console = invocation->console,
        .confidence = 90,
        .options = {.fail_above = INFINITY, .min_share = 2},
        .report = {g_ptr_array_new_with_free_func((GDestroyNotify)diff_free), .percent_limit = 0.5},
        .merged = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free),
        .notices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    if (!parse(invocation, &comparison, error))
        return STATUS_OK;
    return compare_sides(&comparison, error) && conclude(&comparison, error) ? STATUS_OK
                                                                             : STATUS_FAILED;
}

const Verb verb_diff = {
    .name = "diff",
    .summary = "Compare the CPU time of two builds, and gate on a slowdown",
    .synopsis = "[options] BEFORE AFTER",
    .examples = "  devprof diff perf.data.old perf.data\n"
                "  devprof diff before/ after/ --fail-above 10 -o diff.xml\n",
    .max_operands = DIFF_SIDES,
    .run = run,
};
