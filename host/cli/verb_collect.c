#include <inttypes.h>
#include <math.h>

#include "host/base/text.h"
#include "host/capture/collect_process.h"
#include "host/cli/collect_status.h"
#include "host/cli/device_list.h"
#include "host/cli/run_flags.h"

#define DEFAULT_FOLDER "collected"

enum {
    DEFAULT_INTERVAL_MS = 600 * 1000,
    DEFAULT_DURATION_MS = 500,
    DEFAULT_STORAGE_LIMIT = 512 << 20,
};

typedef struct {
    Invocation *invocation;
    Collection collection;
    CollectOptions start;
    double interval_seconds, duration_seconds; /* negative if not given */
    char **processes;
    const char *input, *output;
    bool json;
} CollectJob;

static void collect_job_clear(CollectJob *job)
{
    g_clear_pointer(&job->collection.device, device_free);
    g_strfreev(job->processes);
    g_strfreev(job->start.processes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CollectJob, collect_job_clear)

static bool connect_device(CollectJob *job, GError **error)
{
    job->collection.device = cli_open_device(job->invocation, error);
    return job->collection.device != NULL;
}

static bool show_status(const CollectJob *job, GError **error)
{
    g_auto(CollectStatus) status = {0};
    if (!collect_status(&job->collection, &status, error))
        return false;
    (job->json ? collect_status_print_json : collect_status_print)(&status, stdout);
    return true;
}

static uint64_t milliseconds(double seconds, uint64_t usual)
{
    return seconds < 0 ? usual : (uint64_t)round(fmin(seconds, G_MAXINT32) * 1000);
}

static bool run_start(CollectJob *job, GError **error)
{
    CollectLimits *limits = &job->start.limits;
    limits->interval_ms = milliseconds(job->interval_seconds, DEFAULT_INTERVAL_MS);
    limits->duration_ms = milliseconds(job->duration_seconds, DEFAULT_DURATION_MS);
    if (!limits->storage_limit)
        limits->storage_limit = DEFAULT_STORAGE_LIMIT;
    job->start.processes = target_split_items(job->processes);
    if (job->start.processes && !*job->start.processes)
        return FAIL(error, STATUS_USAGE, "-p needs at least one name or id");
    return collect_options_check(&job->start, error) && connect_device(job, error) &&
           collect_start(&job->collection, &job->start, error) && show_status(job, error);
}

static bool run_status(CollectJob *job, GError **error)
{
    return connect_device(job, error) && show_status(job, error);
}

static bool run_once(CollectJob *job, GError **error)
{
    const char *tag = job->invocation->operands[1];
    if (!tag || !collect_name_is_plain(tag) || strlen(tag) > COLLECT_MAX_TAG)
        return FAIL(error, STATUS_USAGE,
                    "collect once needs a TAG of up to %d letters, digits and ._-, as in 'launch'",
                    COLLECT_MAX_TAG);
    g_autofree char *outcome =
        connect_device(job, error) ? collect_once(&job->collection, tag, error) : NULL;
    if (!outcome)
        return false;
    g_autofree char *printable = text_printable(outcome);
    printf("%s: %s\n", tag, printable);
    return true;
}

static bool run_stop(CollectJob *job, GError **error)
{
    g_auto(CollectStatus) before = {0};
    g_auto(CollectStatus) after = {0};
    if (!connect_device(job, error) || !collect_status(&job->collection, &before, error) ||
        !collect_stop(&job->collection, error) || !collect_status(&job->collection, &after, error))
        return false;
    puts(before.is_configured ? "Stopped and removed the collector."
                              : "This user has no collector there; root's needs --root.");
    if (after.numbers.recordings)
        printf("Recordings that stay for 'collect process': %u\n", after.numbers.recordings);
    return true;
}

static bool fetch_into(CollectJob *job, const char *folder, FILE *out, GError **error)
{
    if (!connect_device(job, error))
        return false;
    CollectHarvest harvest = {0};
    const bool whole = collect_process(&job->collection, folder, &harvest, error);
    if (harvest.recordings)
        fprintf(out,
                "Fetched %" PRIu64 " recording%s with %" PRIu64
                " samples. Next: devprof report -i %s\n",
                harvest.recordings, harvest.recordings == 1 ? "" : "s", harvest.samples, folder);
    else if (whole)
        fputs("This user has no recordings on the device.\n", out);
    return whole;
}

static bool run_process(CollectJob *job, GError **error)
{
    return fetch_into(job, job->output ? job->output : DEFAULT_FOLDER, stdout, error);
}

static bool run_report(CollectJob *job, GError **error)
{
    const char *folder = job->input ? job->input : DEFAULT_FOLDER;
    if (device_flags_count(&job->invocation->device) && !fetch_into(job, folder, stderr, error))
        return false;
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *path = job->output ? g_strdup(job->output) : g_strconcat(id, ".zip", NULL);
    if (!collect_bundle(folder, id, path, error))
        return false;
    puts(path);
    return true;
}

typedef struct {
    const char *name;
    bool (*run)(CollectJob *job, GError **error);
} Action;

static const Action actions[] = {
    {"start", run_start}, {"stop", run_stop},       {"status", run_status},
    {"once", run_once},   {"process", run_process}, {"report", run_report},
};

/* An option that an action ignored would leave the user believing in it. */
static bool check_fit(const CollectJob *job, const Action *action, GError **error)
{
    const CollectOptions *start = &job->start;
    const char *extra = job->invocation->operands[1];
    if (extra && action->run != run_once)
        return FAIL(error, STATUS_USAGE, "unexpected argument '%s'; see 'devprof collect --help'",
                    extra);
    if (*job->collection.store && !g_path_is_absolute(job->collection.store))
        return FAIL(error, STATUS_USAGE, "--store takes a full path on the device");
    const bool has_settings = job->interval_seconds >= 0 || job->duration_seconds >= 0 ||
                              start->limits.storage_limit || start->provider || start->frequency ||
                              start->binary_pattern || start->init_system || job->processes;
    const char *rule = NULL;
    if (has_settings && action->run != run_start)
        rule = "settings such as --interval are for 'collect start'";
    else if (job->json && action->run != run_start && action->run != run_status)
        rule = "--json is for 'collect start' and 'collect status'";
    else if (job->output && action->run != run_process && action->run != run_report)
        rule = "-o is for 'collect process' and 'collect report'";
    else if (job->input && action->run != run_report)
        rule = "-i is for 'collect report'";
    return !rule || FAIL(error, STATUS_USAGE, "%s, not 'collect %s'", rule, action->name);
}

static Status run(Invocation *invocation, GError **error)
{
    g_auto(CollectJob) job = {.invocation = invocation,
                              .collection.store = "",
                              .interval_seconds = -1,
                              .duration_seconds = -1};
    const Option own[] = {
        {"interval", 0, OPTION_NUMBER, &job.interval_seconds, "SEC",
         "start: from one run to the next (default: 600)"},
        {"duration", 0, OPTION_NUMBER, &job.duration_seconds, "SEC",
         "start: of each run (default: 0.5)"},
        {"storage-limit", 0, OPTION_SIZE, &job.start.limits.storage_limit, "SIZE",
         "start: skip runs at this size (default: 512M)"},
        {"binary", 0, OPTION_STRING, &job.start.binary_pattern, "REGEX",
         "start: profiles cover only these binaries"},
        {"provider", 0, OPTION_STRING, &job.start.provider, "NAME",
         "start: etm, sampling or logging (default: the best)"},
        {"install", 0, OPTION_STRING, &job.start.init_system, "INIT",
         "start: also at each boot, by systemd, busybox or android"},
        {"pid", 'p', OPTION_LIST, &job.processes, "NAME|PID,...",
         "start: these processes, not the whole system"},
        {"freq", 'F', OPTION_COUNT, &job.start.frequency, "HZ",
         "start: samples a second (default: 1000)"},
        {"store", 0, OPTION_STRING, &job.collection.store, "DIR",
         "the collector's folder on the device"},
        {"output", 'o', OPTION_STRING, &job.output, "PATH",
         "process: a folder (default: " DEFAULT_FOLDER "); report: a zip"},
        {"input", 'i', OPTION_STRING, &job.input, "DIR", "report: the folder that process filled"},
        {"json", 0, OPTION_FLAG, &job.json, NULL, "start, status: print the status as JSON"},
        {0}};
    if (!cli_parse(invocation, (const Option *[]){own, NULL}, error))
        return STATUS_OK;
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++)
        if (g_strcmp0(invocation->operands[0], actions[i].name) == 0)
            return check_fit(&job, &actions[i], error) && actions[i].run(&job, error)
                       ? STATUS_OK
                       : STATUS_FAILED;
    error_set(error, STATUS_USAGE,
              "collect takes start, stop, status, once TAG, process or report; see 'devprof "
              "collect --help'");
    return STATUS_USAGE;
}

const Verb verb_collect = {
    .name = "collect",
    .summary = "Let a device record by itself, at boot and now and then",
    .synopsis = "start|stop|status|once TAG|process|report [options]",
    .examples = "  devprof --ssh root@board collect start --install systemd\n"
                "  devprof --ssh root@board collect once after-update\n"
                "  devprof --ssh root@board collect process && devprof report -i collected\n"
                "  devprof collect report    # one zip of the profiles\n",
    .uses_device = true,
    .max_operands = 2,
    .run = run,
};
