#include "host/report/html.h"
#include "host/report/pprof.h"
#include "host/report/report.h"
#include "host/report/svg.h"

static const ReportFormat formats[] = {
    {"text",
     ".txt",
     {.leaves_only = true, .thread_names_only = true},
     .shows_quality = true,
     .write = report_text},
    {"json",
     ".json",
     {.leaves_only = true, .thread_names_only = true},
     .shows_quality = true,
     .write = report_json},
    {"csv", ".csv", {.leaves_only = true, .thread_names_only = true}, .write = report_csv},
    {"folded",
     ".folded",
     {.thread_names_only = true},
     .shows_one_event = true,
     .write = report_folded},
    {"html", ".html .htm", {.timeline = true}, .write = report_html},
    {"svg", ".svg", {.thread_names_only = true}, .shows_one_event = true, .write = report_svg},
    {"pprof",
     ".pprof .pb.gz",
     {.addresses = true, .lines = true},
     .is_binary = true,
     .write = report_pprof},
    {"autofdo",
     ".autofdo",
     {.thread_names_only = true, .addresses = true, .edges = EDGES_AUTOFDO},
     .write = report_autofdo},
};

static bool has_extension(const char *path, const ReportFormat *format)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    g_auto(GStrv) extensions = g_strsplit(format->extensions, " ", -1);
    for (char **extension = extensions; *extension; extension++)
        if (g_str_has_suffix(lower, *extension))
            return true;
    return false;
}

const ReportFormat *report_format_find(const char *name, const char *output, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (const ReportFormat *format = formats; format < formats + G_N_ELEMENTS(formats); format++) {
        if (name ? g_ascii_strcasecmp(name, format->name) == 0
                 : output && has_extension(output, format))
            return format;
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", format->name);
    }
    if (!name)
        return formats;
    error_set(error, STATUS_USAGE, "unknown format '%s'; use one of %s", name, names->str);
    return NULL;
}

ProfileDetail report_detail(const ReportFormat *format, const ReportOptions *options)
{
    ProfileDetail detail = format->detail;
    if (options->branches && !detail.edges)
        detail.edges = EDGES_BRANCHES;
    if (options->children || options->graph != GRAPH_NONE || options->branches)
        detail.leaves_only = false;
    for (unsigned i = 0; i < options->sort.count; i++) {
        const SortKey key = options->sort.keys[i];
        detail.lines |= key == SORT_SRCLINE || key == SORT_SRCFILE;
        detail.thread_names_only &= key != SORT_PID && key != SORT_TID;
        detail.cpus |= key == SORT_CPU;
    }
    return detail;
}

uint32_t report_first_event(const Profile *profile)
{
    uint32_t event = 0;
    while (event < profile->events.count && !profile->events.at[event].samples)
        event++;
    return event;
}
