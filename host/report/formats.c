#include "host/report/report.h"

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
};

const ReportFormat *report_format_find(const char *name, const char *output, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (const ReportFormat *format = formats; format < formats + G_N_ELEMENTS(formats); format++) {
        if (name ? g_ascii_strcasecmp(name, format->name) == 0
                 : output && g_str_has_suffix(output, format->extension))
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
    if (options->children || options->graph != GRAPH_NONE)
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
