#include "host/capture/event_list.h"

#include <fnmatch.h>

#include "host/base/arch.h"
#include "host/capture/coresight.h"
#include "host/capture/event_parser.h"
#include "host/capture/pmu.h"
#include "host/capture/probe.h"
#include "host/capture/tracepoint.h"

enum {
    TRIAL_PERIOD = 1000000
};

typedef struct {
    Session *session;
    char *const *patterns;
    GArray *found;
    GPtrArray *notes;
} Lister;

static void listed_event_clear(void *event)
{
    g_free(((ListedEvent *)event)->name);
}

static bool is_wanted(const Lister *lister, const char *name, const char *kind)
{
    for (char *const *pattern = lister->patterns; *pattern; pattern++) {
        g_autofree char *anywhere = g_strconcat("*", *pattern, "*", NULL);
        if (strcmp(*pattern, kind) == 0 || fnmatch(anywhere, name, 0) == 0)
            return true;
    }
    return !*lister->patterns;
}

/* Fills in how the event opens: for sampling if it can, and on a process if it can. */
static bool try_event(const Lister *lister, const char *name, ListedEvent *listed)
{
    g_autoptr(GPtrArray) events = event_list_new();
    if (!events_parse(lister->session, name, events, NULL))
        return false;
    Event *event = events->pdata[0];
    const struct perf_event_attr plain = event->attr;
    const int ways = strcmp(listed->kind, "pmu") == 0 ? 4 : 2;
    for (int way = 0; way < ways; way++) {
        listed->samples = way % 2 == 0;
        listed->needs_all_processes = way >= 2;
        event->attr = plain;
        event->attr.sample_period = listed->samples ? TRIAL_PERIOD : 0;
        if (probe_event(&(Probe){lister->session, listed->needs_all_processes, NULL}, event) == 0) {
            listed->user_only = event->attr.exclude_kernel;
            return true;
        }
    }
    return false;
}

static void add(const Lister *lister, const char *name, ListedEvent listed)
{
    listed.name = g_strdup(name);
    g_array_append_val(lister->found, listed);
}

static void consider(const Lister *lister, const char *name, const char *kind)
{
    ListedEvent listed = {.kind = kind};
    if (is_wanted(lister, name, kind) && try_event(lister, name, &listed))
        add(lister, name, listed);
}

static void list_generic(const Lister *lister)
{
    g_autoptr(GArray) known = generic_events();
    for (guint i = 0; i < known->len; i++) {
        const GenericEvent *event = &g_array_index(known, GenericEvent, i);
        consider(lister, event->name,
                 event->type == PERF_TYPE_HARDWARE   ? "hardware"
                 : event->type == PERF_TYPE_SOFTWARE ? "software"
                                                     : "cache");
    }
    if (!*lister->patterns && !try_event(lister, "cycles", &(ListedEvent){.kind = "hardware"}))
        g_ptr_array_add(lister->notes,
                        g_strdup("no hardware events: the device shows no PMU that we may use"));
}

static void list_named(const Lister *lister)
{
    g_auto(GStrv) pmus = session_list_folder(lister->session, PMU_FOLDER);
    for (char **pmu = pmus; *pmu; pmu++) {
        g_autofree char *folder = g_strdup_printf(PMU_FOLDER "/%s/events", *pmu);
        g_auto(GStrv) files = session_list_folder(lister->session, folder);
        for (char **file = files; *file; file++) {
            g_autofree char *name = g_strdup_printf("%s/%s/", *pmu, *file);
            if (!strchr(*file, '.')) /* NAME.unit and NAME.scale describe an event */
                consider(lister, name, "pmu");
        }
    }
}

static void list_trace(const Lister *lister)
{
    static const char name[] = CORESIGHT_PMU "//";
    ListedEvent listed = {.kind = "trace"};
    g_autofree CoresightProbe *probe =
        is_wanted(lister, name, listed.kind) ? coresight_ask(lister->session, NULL) : NULL;
    const bool is_arm = arch_from_machine(session_info(lister->session)->machine) != ARCH_X86_64;
    if (!probe || (probe->state == CORESIGHT_NO_DRIVER && !is_arm && !*lister->patterns))
        return;
    if (probe->state != CORESIGHT_READY)
        g_ptr_array_add(lister->notes, coresight_describe(probe));
    else if (try_event(lister, name, &listed))
        add(lister, name, listed);
    else
        g_ptr_array_add(lister->notes, g_strdup("CoreSight is ready, but its event does not open; "
                                                "use --root"));
}

/* Closing a tracepoint takes the kernel tens of milliseconds, so one is tried for them all. */
static void list_tracepoints(const Lister *lister)
{
    ListedEvent listed = {.kind = "tracepoint"};
    g_autoptr(GError) unreadable = NULL;
    g_auto(GStrv) names = tracepoint_names(lister->session, "*", &unreadable);
    if (!names && is_wanted(lister, "", listed.kind))
        g_ptr_array_add(lister->notes, g_strdup(unreadable->message));
    bool tried = false;
    for (char **name = names; name && *name; name++) {
        if (!is_wanted(lister, *name, listed.kind))
            continue;
        if (!tried && !try_event(lister, *name, &listed)) {
            g_ptr_array_add(lister->notes, g_strdup("tracepoints do not open; use --root"));
            return;
        }
        tried = true;
        add(lister, *name, listed);
    }
}

GArray *events_list(Session *session, char *const *patterns, GPtrArray *notes, GError **error)
{
    struct perf_event_attr tracker;
    if (!probe_tracker(&(Probe){.session = session}, &tracker, error))
        return NULL;
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(ListedEvent));
    g_array_set_clear_func(found, listed_event_clear);
    const Lister lister = {session, patterns, found, notes};
    list_generic(&lister);
    list_named(&lister);
    list_trace(&lister);
    list_tracepoints(&lister);
    /* A lost link would look like a device with few events. */
    return session_request(session, WIRE_KERNEL_ID, NULL, NULL, NULL, error)
               ? g_steal_pointer(&found)
               : NULL;
}
