#include <limits.h>

#include "host/base/text.h"
#include "host/capture/event_list.h"
#include "host/cli/run_flags.h"
#include "host/device/android.h"
#include "host/report/json.h"

static void print_text(const GArray *events)
{
    for (guint i = 0; i < events->len; i++) {
        const ListedEvent *event = &g_array_index(events, ListedEvent, i);
        g_autofree char *name = text_printable(event->name);
        printf("%-48s %s%s%s%s\n", name, event->kind, event->samples ? "" : ", stat only",
               event->user_only ? ", user space only" : "",
               event->needs_all_processes ? ", with -a only" : "");
    }
}

static void print_json(const GArray *events, const GPtrArray *notes)
{
    json_t *list = json_array();
    for (guint i = 0; i < events->len; i++) {
        const ListedEvent *event = &g_array_index(events, ListedEvent, i);
        json_array_append_new(
            list, json_pack("{so ss sb sb sb}", "name", report_json_text(event->name), "kind",
                            event->kind, "samples", event->samples, "user_only", event->user_only,
                            "system_wide_only", event->needs_all_processes));
    }
    json_t *lines = json_array();
    for (guint i = 0; i < notes->len; i++)
        json_array_append_new(lines, report_json_text(notes->pdata[i]));
    json_t *root = json_pack("{so so}", "events", list, "notes", lines);
    json_dumpf(root, stdout, REPORT_JSON_FLAGS);
    putchar('\n');
    json_decref(root);
}

static Status run(Invocation *invocation, GError **error)
{
    bool json = false;
    const Option options[] = {{"json", 0, OPTION_FLAG, &json, NULL, "print one JSON line"}, {0}};
    g_autoptr(Device) device = cli_parse(invocation, (const Option *[]){options, NULL}, error)
                                   ? cli_open_device(invocation, error)
                                   : NULL;
    if (!device)
        return STATUS_OK;
    android_allow_events(device);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) events = events_list(device->session, invocation->operands, notes, error);
    if (!events || !device_restore_settings(device, error))
        return STATUS_OK;
    if (!events->len)
        g_ptr_array_add(notes, g_strdup("no event matches; 'devprof list' shows all that open"));
    /* The device needs nothing more from us, so `| head` may end us as it would any program. */
    signal(SIGPIPE, SIG_DFL);
    if (json)
        print_json(events, notes);
    else
        print_text(events);
    fflush(stdout);
    signal(SIGPIPE, SIG_IGN);
    for (guint i = 0; !json && i < notes->len; i++)
        console_notice(invocation->console, "%s", (const char *)notes->pdata[i]);
    return STATUS_OK;
}

const Verb verb_list = {
    .name = "list",
    .summary = "Show the events that open on a device",
    .synopsis = "[--json] [KIND|PATTERN...]",
    .examples = "  devprof --serial X list\n"
                "  devprof --ssh root@board list cache 'sched:*'\n",
    .uses_device = true,
    .max_operands = UINT_MAX,
    .run = run,
};
