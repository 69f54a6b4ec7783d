#include "host/perfdata/event_name.h"

#include <inttypes.h>

#include "host/perfdata/simpleperf.h"
#include "host/perfdata/tracing.h"

static const char *const hardware_names[] = {"cycles",
                                             "instructions",
                                             "cache-references",
                                             "cache-misses",
                                             "branches",
                                             "branch-misses",
                                             "bus-cycles",
                                             "stalled-cycles-frontend",
                                             "stalled-cycles-backend",
                                             "ref-cycles"};
static const char *const software_names[] = {
    "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
    "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
    "emulation-faults", "dummy",        "bpf-output"};

static bool append_cache_name(GString *name, uint64_t config)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const counts[][2] = {
        {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};
    const uint8_t cache = (uint8_t)config;
    const uint8_t operation = (uint8_t)(config >> 8);
    const uint8_t result = (uint8_t)(config >> 16);
    if (cache >= G_N_ELEMENTS(caches) || operation >= G_N_ELEMENTS(counts) || result > 1)
        return false;
    g_string_append_printf(name, "%s-%s", caches[cache], counts[operation][result]);
    return true;
}

bool event_name_append_generic(GString *name, uint32_t type, uint64_t config)
{
    const uint32_t generic = (uint32_t)config; /* the upper half picks a kind of core */
    if (type == PERF_TYPE_HARDWARE && generic < G_N_ELEMENTS(hardware_names))
        g_string_append(name, hardware_names[generic]);
    else if (type == PERF_TYPE_SOFTWARE && config < G_N_ELEMENTS(software_names))
        g_string_append(name, software_names[config]);
    else
        return type == PERF_TYPE_HW_CACHE && append_cache_name(name, config);
    return true;
}

static void append_base_name(GString *name, const PerfFile *file, const PerfEvent *event)
{
    const uint32_t type = event->attr.type;
    const uint64_t config = event->attr.config;
    g_autofree char *listed = simpleperf_event_name(file, &event->attr);
    if (listed)
        g_string_append(name, listed);
    else if (event->trace_format)
        g_string_append(name, event->trace_format->name);
    else if (type == PERF_TYPE_HARDWARE && !(uint32_t)config && file->tool == TOOL_SIMPLEPERF)
        g_string_append(name, "cpu-cycles");
    else if (type == PERF_TYPE_RAW)
        g_string_append_printf(name, "raw 0x%" PRIx64, config);
    else if (!event_name_append_generic(name, type, config))
        g_string_append_printf(name, "type %u, config 0x%" PRIx64, type, config);
}

static void append_perf_modifiers(GString *letters, const struct perf_event_attr *attr)
{
    const bool picks_levels = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    if (picks_levels)
        g_string_append_printf(letters, "%s%s%s", attr->exclude_kernel ? "" : "k",
                               attr->exclude_user ? "" : "u", attr->exclude_hv ? "" : "h");
    g_string_append_len(letters, "ppp", (gssize)attr->precise_ip);
    if (attr->exclude_host || attr->exclude_guest == (picks_levels || attr->precise_ip))
        g_string_append_printf(letters, "%s%s", attr->exclude_host ? "" : "H",
                               attr->exclude_guest ? "" : "G");
}

static void append_modifiers(GString *name, PerfTool tool, const struct perf_event_attr *attr)
{
    g_autoptr(GString) letters = g_string_new(NULL);
    if (tool == TOOL_PERF && attr->type != PERF_TYPE_TRACEPOINT)
        append_perf_modifiers(letters, attr);
    else if (attr->exclude_kernel != attr->exclude_user)
        g_string_append_c(letters, attr->exclude_kernel ? 'u' : 'k');
    if (letters->len)
        g_string_append_printf(name, ":%s", letters->str);
}

void event_names_complete(PerfFile *file)
{
    for (uint32_t i = 0; i < file->event_count; i++) {
        PerfEvent *event = &file->events[i];
        if (event->name)
            continue;
        g_autoptr(GString) name = g_string_new(NULL);
        append_base_name(name, file, event);
        append_modifiers(name, file->tool, &event->attr);
        event->name = g_string_chunk_insert(file->strings, name->str);
    }
}
