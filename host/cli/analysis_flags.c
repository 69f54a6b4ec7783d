#include "host/cli/analysis_flags.h"

#include "host/fleet/folder.h"
#include "host/report/report.h"

static const char unnamed_input[] = DEFAULT_RECORDING;

FlagTable input_flags(const char **path, const char *help)
{
    *path = unnamed_input;
    return (FlagTable){{{"input", 'i', OPTION_STRING, path, "FILE", help}}};
}

bool input_take_operand(const Invocation *invocation, const char **path, GError **error)
{
    const char *operand = invocation->operands[0];
    if (operand && *path != unnamed_input)
        return FAIL(error, STATUS_USAGE, "both %s and %s are given as the recording; name one",
                    *path, operand);
    *path = operand ? operand : *path;
    return true;
}

FlagTable symbol_flags(SymbolPaths *paths)
{
    return (FlagTable){{
        {"symfs", 0, OPTION_STRING, &paths->symfs, "DIR",
         "the folder of the device's files, in place of the cache"},
        {"symdir", 0, OPTION_LIST, &paths->symdirs, "DIR",
         "a build tree to search by build id; may be repeated"},
        {"kallsyms", 0, OPTION_STRING, &paths->kallsyms, "FILE", "the device's /proc/kallsyms"},
        {"vmlinux", 0, OPTION_STRING, &paths->vmlinux, "FILE", "the kernel, with its symbols"},
    }};
}

void symbol_paths_clear(SymbolPaths *paths)
{
    g_strfreev(paths->symdirs);
}

FlagTable sample_flags(SampleFlags *flags)
{
    ProfileFilter *filter = &flags->filter;
    AnalysisOptions *analysis = &flags->analysis;
    return (FlagTable){{
        {"event", 'e', OPTION_LIST, &filter->events, "NAME,...", "only these events"},
        {"comms", 'c', OPTION_LIST, &filter->comms, "NAME,...", "only threads with these names"},
        {"pids", 0, OPTION_LIST, &filter->pids, "PID,...", "only these processes"},
        {"pid", 0, OPTION_LIST, &filter->pids, NULL, NULL},
        {"tids", 0, OPTION_LIST, &filter->tids, "TID,...", "only these threads"},
        {"tid", 0, OPTION_LIST, &filter->tids, NULL, NULL},
        {"dsos", 'd', OPTION_LIST, &filter->binaries, "NAME,...", "only these binaries"},
        {"symbols", 'S', OPTION_LIST, &filter->symbols, "NAME,...", "only these functions"},
        {"cpu", 'C', OPTION_STRING, &analysis->cpus, "LIST", "only these CPUs, as in 0,2-3"},
        {"time", 0, OPTION_STRING, &analysis->times, "RANGE",
         "only START,STOP in seconds, or a share: 0%-10%, 10%/2"},
        {"inline", 0, OPTION_TOGGLE, &flags->inlines, NULL, "show inlined functions as frames"},
        {"proguard-mapping", 0, OPTION_LIST, &analysis->proguard_maps, "FILE",
         "restore Java names from R8's or ProGuard's mapping.txt"},
        {"itrace", 0, OPTION_OPTIONAL, &analysis->itrace, "LETTERS",
         "samples to make from CoreSight trace, as in g16i3il64"},
        {"threads", 0, OPTION_COUNT, &analysis->threads, "N",
         "analyze on N threads (default: one a CPU, up to 8)"},
    }};
}

void sample_flags_clear(SampleFlags *flags)
{
    g_strfreev(flags->analysis.proguard_maps);
    profile_filter_clear(&flags->filter);
}

Profile *sample_flags_analyze(SampleFlags *flags, const char *path, const SymbolPaths *paths,
                              ProfileDetail detail, GError **error)
{
    flags->analysis.detail = detail;
    flags->analysis.detail.thread_names_only &= !flags->filter.pids && !flags->filter.tids;
    flags->analysis.detail.inlines |= flags->inlines;
    g_autoptr(GPtrArray) recordings = folder_list_runs(path, error);
    if (!recordings)
        return NULL;
    g_autoptr(Profile) profile = profile_new(flags->analysis.detail);
    for (guint i = 0; i < recordings->len; i++) {
        g_autoptr(Analysis) analysis = analysis_open(recordings->pdata[i], paths, error);
        if (!analysis || !analysis_add_to(analysis, &flags->analysis, profile, error))
            return NULL;
    }
    return profile_filter(profile, &flags->filter, error) ? g_steal_pointer(&profile) : NULL;
}

FlagTable gate_flags(Gates *gates)
{
    *gates = (Gates){.max_lost = 100};
    return (FlagTable){{
        {"max-lost", 0, OPTION_NUMBER, &gates->max_lost, "PERCENT",
         "exit 6 if more of the samples were lost"},
        {"min-symbolized", 0, OPTION_NUMBER, &gates->min_symbolized, "PERCENT",
         "exit 6 if fewer of the samples have a name"},
        {"min-complete-stacks", 0, OPTION_NUMBER, &gates->min_complete_stacks, "PERCENT",
         "exit 6 if fewer of the stacks are complete"},
    }};
}

bool gates_validate(const Gates *gates, GError **error)
{
    return MAX(gates->max_lost, MAX(gates->min_symbolized, gates->min_complete_stacks)) <= 100 ||
           FAIL(error, STATUS_USAGE,
                "--max-lost, --min-symbolized and --min-complete-stacks take at most 100");
}

bool gates_check(const Gates *gates, const Profile *profile, GError **error)
{
    g_autoptr(GString) misses = g_string_new(NULL);
    if (profile_lost_percent(profile) > gates->max_lost)
        g_string_append_printf(misses, "%.4g%% of samples were lost, above --max-lost %g; ",
                               profile_lost_percent(profile), gates->max_lost);
    if (profile_named_percent(profile) < gates->min_symbolized)
        g_string_append_printf(misses, "%.4g%% of samples are named, below --min-symbolized %g; ",
                               profile_named_percent(profile), gates->min_symbolized);
    if (profile_complete_percent(profile) < gates->min_complete_stacks)
        g_string_append_printf(misses,
                               "%.4g%% of stacks are complete, below --min-complete-stacks %g; ",
                               profile_complete_percent(profile), gates->min_complete_stacks);
    return !misses->len || FAIL(error, STATUS_GATE, "%ssee the quality summary", misses->str);
}

bool profile_check_whole(const Profile *profile, const char *path, GError **error)
{
    const char *name = g_str_equal(path, "-") ? "the recording" : path;
    if (profile->quality.partial)
        return FAIL(error, STATUS_PARTIAL, PARTIAL_MESSAGE, name);
    if (!profile->quality.samples && profile->notes->len)
        return FAIL(error, STATUS_GATE, "%s gave no samples: %s", name,
                    (const char *)profile->notes->pdata[0]);
    if (!profile->quality.samples && !profile->last_time)
        return FAIL(error, STATUS_GATE, "%s has no samples; record for longer, or with a higher -F",
                    name);
    return report_first_event(profile) < profile->events.count ||
           FAIL(error, STATUS_GATE, "no samples of %s pass the filters; loosen them", name);
}
