#include "host/cli/farm.h"

#include <unistd.h>

#include "host/capture/waiting.h"
#include "host/cli/device_list.h"
#include "host/fleet/fleet.h"
#include "host/fleet/folder.h"
#include "host/perfdata/writer.h"
#include "host/report/json.h"
#include "symfs/usage.h"

enum {
    DEFAULT_JOBS = 64,
    DEFAULT_SECONDS_PER_RUN = 1800,
    MAX_REPEATS = 10000,
};

typedef struct {
    Invocation *invocation;
    const FarmFlags *flags;
    const FarmJob *job;
    Lease lease;
} Farm;

FlagTable farm_flags(FarmFlags *flags)
{
    return (FlagTable){{
        {"repeat", 0, OPTION_COUNT, &flags->repeats, "N", "record N times into -o DIR, for diff"},
        {"all", 0, OPTION_FLAG, &flags->all, NULL, "every attached ADB device, into -o DIR"},
        {"devices", 0, OPTION_LIST, &flags->files, "FILE",
         "the devices that FILE lists, one a line, into -o DIR"},
        {"jobs", 0, OPTION_COUNT, &flags->jobs, "N", "that many devices at once (default: 64)"},
        {"timeout", 0, OPTION_NUMBER, &flags->timeout_seconds, "SEC",
         "each device's deadline (default: --duration + 1800, a run)"},
        {"wait-for-device", 0, OPTION_FLAG, &flags->wait_for_device, NULL,
         "wait until the device can be reached, as after a reboot"},
        {"lease", 0, OPTION_STRING, &flags->lease, "POLICY",
         "if another job has the device: wait (a farm's default), fail or off"},
    }};
}

void farm_flags_clear(FarmFlags *flags)
{
    g_strfreev(flags->files);
}

static bool parse_lease(const char *text, Lease *lease, GError **error)
{
    static const char *const names[] = {
        [LEASE_OFF] = "off", [LEASE_WAIT] = "wait", [LEASE_FAIL] = "fail"};
    for (size_t policy = 0; policy < G_N_ELEMENTS(names); policy++) {
        if (g_str_equal(text, names[policy])) {
            *lease = (Lease){(LeasePolicy)policy, g_random_int()};
            return true;
        }
    }
    return FAIL(error, STATUS_USAGE, "--lease takes wait, fail or off, not '%s'", text);
}

static Device *open_device(const Farm *farm, const LinkTarget *target, bool root, GError **error)
{
    return (farm->flags->wait_for_device ? waiting_open_device : lease_open_device)(
        &farm->lease, target, root, farm->invocation->console, error);
}

static Device *open_sole_device(const Farm *farm, GError **error)
{
    const Invocation *invocation = farm->invocation;
    LinkTarget target;
    return cli_link_target(invocation, &target, error)
               ? open_device(farm, &target, invocation->device.root, error)
               : NULL;
}

static bool record_to_file(const Farm *farm, GError **error)
{
    const char *path = farm->job->output ? farm->job->output : DEFAULT_RECORDING;
    if (!perf_writer_check(path, error))
        return false;
    g_autoptr(Device) device = open_sole_device(farm, error);
    return device && farm->job->record(farm->job->context, device, path, NULL, error);
}

static bool record_runs(const Farm *farm, Device *device, const char *folder, json_t *runs,
                        GError **error)
{
    const uint64_t repeats = farm->flags->repeats;
    for (uint64_t run = 1; run <= MAX(repeats, 1); run++) {
        g_autofree char *path = folder_run_path(folder, run, repeats);
        if (!farm->job->record(farm->job->context, device, path, runs, error))
            return false;
    }
    return true;
}

static json_t *record_repeats(const Farm *farm, GError **error)
{
    const char *folder = farm->job->output;
    g_autoptr(Device) device = open_sole_device(farm, error);
    if (!device || !result_begin(folder, error))
        return NULL;
    const int64_t started_at = g_get_monotonic_time();
    g_autoptr(GError) failure = NULL;
    json_auto_t *runs = json_array();
    record_runs(farm, device, folder, runs, &failure);
    json_auto_t *result = result_new(failure, runs);
    if (!result_write(folder, result, error))
        return NULL;
    summary_complete_row(result, link_name(device->link),
                         (double)(g_get_monotonic_time() - started_at) / G_USEC_PER_SEC);
    return json_pack("[O]", result);
}

static bool record_member(void *context, const Member *member, const char *folder, json_t *runs,
                          GError **error)
{
    const Farm *farm = context;
    g_autoptr(Device) device = open_device(farm, &member->target, member->root, error);
    return device && record_runs(farm, device, folder, runs, error);
}

static json_t *record_fleet(Farm *farm, GError **error)
{
    const FarmFlags *flags = farm->flags;
    const DeviceFlags *devices = &farm->invocation->device;
    g_autoptr(Roster) roster = roster_new();
    for (char **file = flags->files; file && *file; file++)
        if (!device_list_add_file(roster, *file, devices, error))
            return NULL;
    if (!device_list_add_flags(roster, devices, error) ||
        (flags->all && !roster_add_attached(roster, (Member){.root = devices->root}, error)))
        return NULL;
    const double usual_timeout =
        (double)MAX(flags->repeats, 1) * (DEFAULT_SECONDS_PER_RUN + farm->job->duration_seconds);
    const Fleet fleet = {
        .roster = roster,
        .folder = farm->job->output,
        .at_once = flags->jobs ? (guint)MIN(flags->jobs, ROSTER_MAX_MEMBERS) : DEFAULT_JOBS,
        .timeout_seconds = flags->timeout_seconds > 0 ? flags->timeout_seconds : usual_timeout,
        .console = farm->invocation->console,
        .record = record_member,
        .context = farm,
    };
    return fleet_run(&fleet, error);
}

static bool conclude(const FarmJob *job, const json_t *rows, GError **error)
{
    if (job->json) {
        json_auto_t *document = summary_to_json(rows);
        json_dumpf(document, stdout, REPORT_JSON_FLAGS);
        putchar('\n');
    } else {
        summary_print(rows, stdout);
    }
    return summary_write_files(rows, job->output, error) && summary_check(rows, error);
}

bool farm_record(Invocation *invocation, const FarmFlags *flags, const FarmJob *job, GError **error)
{
    const bool is_fleet = flags->all || flags->files || device_flags_count(&invocation->device) > 1;
    const char *usual_lease = is_fleet ? "wait" : "off";
    Farm farm = {invocation, flags, job, {0}};
    if (!parse_lease(flags->lease ? flags->lease : usual_lease, &farm.lease, error))
        return false;
    if (!is_fleet && flags->timeout_seconds > 0)
        return FAIL(
            error, STATUS_USAGE,
            "--timeout is for several devices, --all or --devices; for one, use --duration");
    if (!is_fleet && !flags->repeats)
        return record_to_file(&farm, error);
    if (!job->output)
        return FAIL(error, STATUS_USAGE, "%s a folder for the recordings; name one with -o DIR",
                    is_fleet ? "several devices need" : "--repeat needs");
    if (flags->repeats > MAX_REPEATS)
        return FAIL(error, STATUS_USAGE, "--repeat takes at most %d", MAX_REPEATS);

    /* The symbols of the first recording must outlast the last. */
    g_autofree char *store = symfs_store_path(NULL);
    const int claim = usage_begin_job(store);
    json_auto_t *rows = is_fleet ? record_fleet(&farm, error) : record_repeats(&farm, error);
    if (claim >= 0)
        close(claim);
    return rows && conclude(job, rows, error);
}
