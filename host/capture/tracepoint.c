#include "host/capture/tracepoint.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "host/base/arch.h"

static char *read_tracefs(Session *session, const char *file)
{
    static const char *const roots[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    char *content = NULL;
    for (size_t i = 0; !content && i < G_N_ELEMENTS(roots); i++) {
        g_autofree char *path = g_build_filename(roots[i], file, NULL);
        content = session_read_file(session, path);
    }
    return content;
}

char **tracepoint_names(Session *session, const char *pattern, GError **error)
{
    g_autofree char *text = read_tracefs(session, "available_events");
    if (!text) {
        error_set(error, STATUS_REFUSED,
                  "cannot read the device's tracepoints; use --root, and mount tracefs there with "
                  "'mount -t tracefs none /sys/kernel/tracing'");
        return NULL;
    }
    g_auto(GStrv) all = g_strsplit(g_strchomp(text), "\n", -1);
    g_autoptr(GStrvBuilder) matches = g_strv_builder_new();
    for (char **name = all; *name; name++)
        if (strchr(*name, ':') && fnmatch(pattern, *name, 0) == 0)
            g_strv_builder_add(matches, *name);
    return g_strv_builder_end(matches);
}

bool tracepoint_resolve(Session *session, Event *event, const char *name, GError **error)
{
    static const char id_label[] = "\nID: ";
    g_auto(GStrv) parts = g_strsplit(name, ":", 2);
    g_autofree char *file = g_build_filename("events", parts[0], parts[1], "format", NULL);
    event->trace_system = g_strdup(parts[0]);
    event->trace_format = read_tracefs(session, file);
    const char *id = event->trace_format ? strstr(event->trace_format, id_label) : NULL;
    if (!id)
        return FAIL(error, STATUS_REFUSED, "cannot read the format of %s; use --root", name);
    event_add_variant(event, PERF_TYPE_TRACEPOINT, strtoull(id + strlen(id_label), NULL, 10));
    return true;
}

static void put_sized(Buffer *out, const char *text)
{
    buffer_u64(out, strlen(text));
    buffer_put(out, text, strlen(text));
}

static void put_header_file(Session *session, const char *name, Buffer *out)
{
    g_autofree char *file = g_build_filename("events", name, NULL);
    g_autofree char *content = read_tracefs(session, file);
    buffer_string(out, name);
    put_sized(out, content ? content : "");
}

void tracepoint_put_formats(Session *session, const GPtrArray *events, Buffer *out)
{
    /* A system may be listed more than once, so each event gets an entry of its own. */
    AUTO_BUFFER systems = {0};
    uint32_t count = 0;
    for (guint i = 0; i < events->len; i++) {
        const Event *event = events->pdata[i];
        if (!event->trace_format)
            continue;
        buffer_string(&systems, event->trace_system);
        buffer_u32(&systems, 1);
        put_sized(&systems, event->trace_format);
        count++;
    }
    if (!count)
        return;
    const AgentInfo *info = session_info(session);
    buffer_string(out, "\027\010\104tracing0.6");
    buffer_u8(out, 0); /* little-endian */
    buffer_u8(out,
              arch_from_machine(info->machine) == ARCH_ARM ? sizeof(uint32_t) : sizeof(uint64_t));
    buffer_u32(out, info->numbers.page_size);
    put_header_file(session, "header_page", out);
    put_header_file(session, "header_event", out);
    buffer_u32(out, 0); /* ftrace's own events */
    buffer_u32(out, count);
    buffer_put(out, systems.data, systems.size);
    buffer_u32(out, 0); /* kallsyms */
    buffer_u32(out, 0); /* printk formats */
    buffer_u64(out, 0); /* saved command lines */
}
