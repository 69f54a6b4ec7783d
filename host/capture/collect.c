#include "host/capture/collect.h"

#include "host/capture/sampling.h"
#include "host/device/android.h"

#define EMBED(symbol, file)                                                                        \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"host/packaging/init/" file "\"\n"        \
            ".byte 0\n.popsection")

extern const char collect_systemd_unit[], collect_busybox_script[], collect_android_service[];
EMBED(collect_systemd_unit, "devprof-collect.service");
EMBED(collect_busybox_script, "S20devprof-collect");
EMBED(collect_android_service, "devprof-collect.rc");

enum {
    PATIENCE_MS = 1000
};

typedef struct {
    const char *name, *text, *path, *link;
} InitSystem;

static const InitSystem init_systems[] = {
    {"systemd", collect_systemd_unit, "/etc/systemd/system/devprof-collect.service",
     "/etc/systemd/system/multi-user.target.wants/devprof-collect.service"},
    {"busybox", collect_busybox_script, "/etc/init.d/S20devprof-collect", ""},
    {"android", collect_android_service, "/system/etc/init/devprof-collect.rc", ""},
};

static const InitSystem *find_init_system(const char *name)
{
    static const InitSystem none = {"", "", "", ""};
    for (size_t i = 0; name && i < G_N_ELEMENTS(init_systems); i++)
        if (g_str_equal(name, init_systems[i].name))
            return &init_systems[i];
    return name ? NULL : &none;
}

bool collect_options_check(const CollectOptions *options, GError **error)
{
    static const char *const providers[] = {COLLECT_PROVIDER_ETM, "sampling", "logging", NULL};
    if (options->provider && !g_strv_contains(providers, options->provider))
        return FAIL(error, STATUS_USAGE, "--provider takes etm, sampling or logging, not '%s'",
                    options->provider);
    if (!find_init_system(options->init_system))
        return FAIL(error, STATUS_USAGE, "--install takes systemd, busybox or android, not '%s'",
                    options->init_system);
    if (!options->limits.duration_ms || options->limits.duration_ms > options->limits.interval_ms)
        return FAIL(error, STATUS_USAGE, "--duration must be above zero, and at most --interval");
    for (char **process = options->processes; options->init_system && process && *process;
         process++)
        if (g_ascii_string_to_unsigned(*process, 10, 0, G_MAXUINT64, NULL, NULL))
            return FAIL(error, STATUS_USAGE,
                        "after a reboot, %s is the id of another process; with --install, give -p "
                        "a name",
                        *process);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GRegex) pattern =
        g_regex_new(options->binary_pattern ? options->binary_pattern : "", G_REGEX_RAW, 0, &cause);
    return pattern ||
           FAIL(error, STATUS_USAGE, "--binary takes a regular expression: %s", cause->message);
}

static Buffer request_begin(const Collection *collection, CollectAction action)
{
    Buffer request = {0};
    buffer_u32(&request, action);
    buffer_string(&request, collection->store);
    return request;
}

/* A request may have to wait for a long trace, so only a silent agent ends the wait. */
static bool ask(const Collection *collection, const Buffer *request, Cursor *reply, GError **error)
{
    Session *session = collection->device->session;
    if (!session_send(session, WIRE_COLLECT, request->data, request->size, error))
        return false;
    for (;;) {
        WireFrame frame;
        const Received received = session_receive(session, PATIENCE_MS, -1, &frame, error);
        if (received == RECEIVED_ERROR)
            return false;
        if (received == RECEIVED_FRAME && frame.type == WIRE_DONE) {
            *reply = frame.payload;
            return true;
        }
    }
}

static bool ask_about(const Collection *collection, CollectAction action, const char *subject,
                      Cursor *reply, GError **error)
{
    AUTO_BUFFER request = request_begin(collection, action);
    buffer_string(&request, subject);
    return ask(collection, &request, reply, error);
}

void collect_status_clear(CollectStatus *status)
{
    buffer_clear(&status->bytes);
}

bool collect_status(const Collection *collection, CollectStatus *status, GError **error)
{
    Cursor reply;
    if (!ask_about(collection, COLLECT_STATUS, "", &reply, error))
        return false;
    buffer_put(&status->bytes, reply.at, cursor_left(&reply));
    reply = buffer_cursor(&status->bytes);
    cursor_read(&reply, &status->numbers, sizeof status->numbers);
    status->store = cursor_string(&reply);
    status->best_provider = cursor_string(&reply);
    status->reason = cursor_string(&reply);
    status->init_path = cursor_string(&reply);
    status->log = cursor_string(&reply);
    status->is_configured = collect_config_read(&status->config, &reply);
    return true;
}

/* The logging provider opens nothing, so its request is empty. ETM may not be ready now: a software
 * event holds its place, and the agent makes that a trace. */
static char *plan_request(Device *device, const CollectOptions *options, const char *provider,
                          Buffer *request, GError **error)
{
    if (g_str_equal(provider, "logging"))
        return g_strdup("");
    const bool is_etm = g_str_equal(provider, COLLECT_PROVIDER_ETM);
    const bool wants_kernel = options->binary_pattern && strstr(options->binary_pattern, "kernel");
    const char *placeholder[] = {wants_kernel ? "cpu-clock" : "cpu-clock:u", NULL};
    const Sampling sampling =
        is_etm
            ? (Sampling){.events = (char **)placeholder, .period = 1, .call_graph = CALL_GRAPH_NONE}
            : (Sampling){.frequency = options->frequency};
    const RunTarget target = {.processes = options->processes,
                              .all_processes = !options->processes,
                              .duration_seconds = (double)options->limits.duration_ms / 1000};
    RunPlan plan;
    android_allow_events(device);
    if (!sampling_plan(device->session, &sampling, &target, device->console, &plan, error))
        return NULL;
    g_autoptr(GPtrArray) events = plan.events;
    run_plan_write(&plan, request);
    const Event *event = events->pdata[0];
    return is_etm ? g_strconcat(CORESIGHT_PMU "//", event->attr.exclude_kernel ? "u" : "", NULL)
                  : g_strdup(event->name);
}

static bool put_init_file(const InitSystem *init, const char *store, Buffer *request,
                          GError **error)
{
    /* Each init system quotes in its own way. */
    if (*init->path && !g_regex_match_simple("^/[A-Za-z0-9_./-]+\\z", store, G_REGEX_RAW, 0))
        return FAIL(error, STATUS_USAGE,
                    "an init file needs a --store of letters, digits and _./- only, not '%s'",
                    store);
    g_autoptr(GString) text = g_string_new(init->text);
    g_string_replace(text, "@STORE@", store, 0);
    buffer_string(request, init->path);
    buffer_string(request, text->str);
    buffer_string(request, init->link);
    return true;
}

bool collect_start(const Collection *collection, const CollectOptions *options, GError **error)
{
    g_auto(CollectStatus) status = {0};
    AUTO_BUFFER request = request_begin(collection, COLLECT_START);
    if (!collect_status(collection, &status, error) ||
        !put_init_file(find_init_system(options->init_system), status.store, &request, error))
        return false;
    const char *provider = options->provider ? options->provider : status.best_provider;
    AUTO_BUFFER recording = {0};
    g_autofree char *event_name =
        plan_request(collection->device, options, provider, &recording, error);
    if (!event_name || !device_restore_settings(collection->device, error))
        return false;
    const CollectConfig config = {options->limits, provider,
                                  options->binary_pattern ? options->binary_pattern : "",
                                  event_name, buffer_cursor(&recording)};
    collect_config_write(&config, &request);
    Cursor reply;
    return ask(collection, &request, &reply, error);
}

bool collect_stop(const Collection *collection, GError **error)
{
    Cursor reply;
    return ask_about(collection, COLLECT_STOP, "", &reply, error);
}

char *collect_once(const Collection *collection, const char *tag, GError **error)
{
    Cursor reply;
    return ask_about(collection, COLLECT_ONCE, tag, &reply, error) ? g_strdup(cursor_string(&reply))
                                                                   : NULL;
}

bool collect_remove(const Collection *collection, const char *trace_name, GError **error)
{
    Cursor reply;
    return ask_about(collection, COLLECT_REMOVE, trace_name, &reply, error);
}
