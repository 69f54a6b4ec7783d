#include "host/capture/coresight.h"

#include "host/capture/pmu.h"

#define NUMBER "(0x[[:xdigit:]]+|\\d+)"

enum {
    /* So that AUXTRACE_INFO fits in one record. */
    MAX_UNITS = (UINT16_MAX - 64) / ((ETM_REGISTER_COUNT + 3) * sizeof(uint64_t)),
    /* The kernel cuts a range at the end of the mapping. */
    WHOLE_FILE = INT32_MAX,
};

CoresightProbe *coresight_from_wire(Cursor reply)
{
    CoresightProbe *probe = g_new0(CoresightProbe, 1);
    cursor_read(&reply, probe, MIN(cursor_left(&reply), sizeof *probe));
    probe->reason[sizeof probe->reason - 1] = '\0';
    probe->unit_count = MIN(probe->unit_count, MAX_UNITS);
    return probe;
}

CoresightProbe *coresight_ask(Session *session, GError **error)
{
    Cursor reply;
    return session_request(session, WIRE_PROBE_CORESIGHT, NULL, NULL, &reply, error)
               ? coresight_from_wire(reply)
               : NULL;
}

const char *coresight_state_name(const CoresightProbe *probe)
{
    return probe->state == CORESIGHT_READY       ? "ready"
           : probe->state == CORESIGHT_NOT_READY ? "driver present, device not ready"
                                                 : "no driver";
}

char *coresight_describe(const CoresightProbe *probe)
{
    return g_strdup_printf("CoreSight: %s: %s", coresight_state_name(probe), probe->reason);
}

bool coresight_is_named(const char *name)
{
    return g_regex_match_simple("^cs[-_]etm(/[^/]*/)?$", name, G_REGEX_RAW, 0);
}

static bool choose_sink(Session *session, const char *name, uint32_t *sink, GError **error)
{
    g_autofree char *id =
        session_read_value(session, PMU_FOLDER "/" CORESIGHT_PMU "/sinks/%s", name);
    *sink = id && !strstr(name, "trbe") ? (uint32_t)g_ascii_strtoull(id, NULL, 0) : 0;
    return id || FAIL(error, STATUS_REFUSED,
                      "the device has no sink '%s'; leave it out, or see " PMU_FOLDER
                      "/" CORESIGHT_PMU "/sinks there",
                      name);
}

bool coresight_resolve(Session *session, Event *event, const char *name, GError **error)
{
    CoresightProbe *probe = event->trace = coresight_ask(session, error);
    if (!probe)
        return false;
    if (probe->state != CORESIGHT_READY) {
        g_autofree char *why = coresight_describe(probe);
        return FAIL(error, STATUS_REFUSED, "cannot open %s: %s", name, why);
    }
    g_auto(GStrv) parts = g_strsplit(name, "/", -1);
    g_auto(GStrv) terms = g_strsplit(parts[1] ? parts[1] : "", ",", -1);
    for (char **term = terms; *term; term++) {
        if (*g_strstrip(*term) != '@')
            continue;
        if (!choose_sink(session, *term + 1, &probe->sink, error))
            return false;
        **term = '\0';
    }
    /* The user's terms come after ours, and so may undo them. */
    g_autofree char *own = g_strjoinv(",", terms);
    g_autofree char *all =
        g_strdup_printf("config=%u,config2=%u,%s", probe->config, probe->sink, own);
    return pmu_add_variant(session, event, CORESIGHT_PMU, all, error);
}

/* Appends one filter in the kernel's own syntax. */
static bool add_filter(const char *text, const RunTarget *target, GString *filters, GError **error)
{
    g_auto(GStrv) whole =
        g_regex_split_simple("^filter\\s+(?:\\*\\s*@\\s*)?(/\\S+)$", text, G_REGEX_RAW, 0);
    g_auto(GStrv) part = g_regex_split_simple("^(filter|start|stop)\\s+" NUMBER
                                              "(?:\\s*/\\s*" NUMBER ")?(?:\\s*@\\s*(/\\S+))?()$",
                                              text, G_REGEX_RAW, 0);
    const bool is_whole = g_strv_length(whole) > 1;
    const bool is_part = g_strv_length(part) > 4 && g_str_equal(part[1], "filter") == !!*part[3];
    if (!is_whole && !is_part)
        return FAIL(error, STATUS_USAGE,
                    "cannot read the filter '%s'; write 'filter /FILE', 'filter START/SIZE@/FILE', "
                    "'start OFFSET@/FILE' or 'stop OFFSET@/FILE', without @/FILE for the kernel",
                    text);
    const char *file = is_whole ? whole[1] : part[4];
    if (*file && target->all_processes)
        return FAIL(error, STATUS_USAGE,
                    "the kernel filters by file only within a process; use -p or a command");
    g_string_append(filters, filters->len ? "," : "");
    if (is_whole)
        g_string_append_printf(filters, "filter 0/%#x", WHOLE_FILE);
    else
        g_string_append_printf(filters, "%s %s%s%s", part[1], part[2], *part[3] ? "/" : "",
                               part[3]);
    g_string_append_printf(filters, "%s%s", *file ? "@" : "", file);
    return true;
}

static bool set_filters(Event *event, const char *text, const RunTarget *target, GError **error)
{
    g_auto(GStrv) items = g_strsplit(text ? text : "", ",", -1);
    g_autoptr(GString) filters = g_string_new(NULL);
    for (char **item = items; *item; item++)
        if (!add_filter(g_strstrip(*item), target, filters, error))
            return false;
    event->trace_filters = g_strdup(filters->str);
    return g_strv_length(items) <= event->trace->filter_limit ||
           FAIL(error, STATUS_REFUSED, "the trace units take only %u address filters; use fewer",
                event->trace->filter_limit);
}

bool coresight_plan(Session *session, const Sampling *sampling, RunPlan *plan, GError **error)
{
    bool has_trace = false;
    for (guint i = 0; i < plan->events->len; i++)
        has_trace |= ((const Event *)plan->events->pdata[i])->trace != NULL;
    if (!has_trace)
        return !(sampling->aux_bytes || sampling->aux_pages || sampling->flush_ms ||
                 sampling->trace_filters) ||
               FAIL(error, STATUS_USAGE,
                    "address filters, the AUX buffer and its flushing are for -e cs_etm//");
    if (plan->events->len > 1)
        return FAIL(error, STATUS_USAGE, "cs_etm must be the only event; record the others apart");
    const uint64_t page = session_info(session)->numbers.page_size;
    const uint64_t chosen = sampling->aux_bytes ? sampling->aux_bytes : sampling->aux_pages * page;
    if (chosen > RECORD_MAX_AUX_BYTES)
        return FAIL(error, STATUS_USAGE, "the AUX buffer can have at most 1 GiB");

    Event *event = plan->events->pdata[0];
    const RunTarget *target = plan->target;
    WireRecordOptions *options = &plan->options;
    options->aux_bytes =
        chosen ? 1U << g_bit_storage(MAX(chosen, page) - 1) : CORESIGHT_DEFAULT_AUX_BYTES;
    options->flush_ms = sampling->flush_ms ? (uint32_t)MIN(sampling->flush_ms, INT32_MAX)
                                           : CORESIGHT_DEFAULT_FLUSH_MS;
    options->flags |= (chosen ? RECORD_EXACT_AUX : 0) |
                      (event->trace->sink ? RECORD_STOP_TO_FLUSH : 0) |
                      /* One PMU traces every kind of core. */
                      (sampling->per_thread && !target->has_cpus ? RECORD_ANY_CPU : 0);
    event->attr.enable_on_exec = target->command && !target->delay_ms && !target->processes &&
                                 !target->threads && !target->all_processes;
    return set_filters(event, sampling->trace_filters, target, error);
}
