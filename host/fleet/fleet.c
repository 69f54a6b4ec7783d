#include "host/fleet/fleet.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/fleet/folder.h"
#include "host/fleet/workers.h"

typedef struct {
    const Fleet *fleet;
    json_t *rows;
    guint ended;
} Job;

static char *member_folder(const Fleet *fleet, guint index)
{
    return g_build_filename(fleet->folder, roster_at(fleet->roster, index)->name, NULL);
}

static bool redirect_output(const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, FOLDER_LOG, NULL);
    if (!freopen("/dev/null", "r", stdin) || !freopen(path, "w", stdout) ||
        dup2(STDOUT_FILENO, STDERR_FILENO) < 0)
        return FAIL(error, STATUS_FAILED, "cannot write %s: %s", path, g_strerror(errno));
    return true;
}

static void run_member(void *context, guint index)
{
    const Fleet *fleet = ((const Job *)context)->fleet;
    const Member *member = roster_at(fleet->roster, index);
    g_autofree char *folder = member_folder(fleet, index);
    /* These also tell a --host-cmd which device is its own. */
    g_setenv("DEVPROF_DEVICE", member->name, TRUE);
    g_unsetenv("ANDROID_SERIAL");
    if (member->target.serial)
        g_setenv("ANDROID_SERIAL", member->target.serial, TRUE);
    if (member->adb_server)
        g_setenv("ADB_SERVER_SOCKET", member->adb_server, TRUE);

    g_autoptr(GError) failure = NULL;
    json_auto_t *runs = json_array();
    if (!redirect_output(folder, &failure) ||
        !fleet->record(fleet->context, member, folder, runs, &failure))
        console_notice(fleet->console, "%s", failure->message);
    json_auto_t *result = result_new(failure, runs);
    result_write(folder, result, NULL);
}

/* Sets what went wrong that the worker could not tell of itself, if anything did. */
static void explain_end(const Fleet *fleet, const char *folder, const WorkerEnd *end,
                        GError **error)
{
    g_autoptr(GPtrArray) runs = folder_list_runs(folder, NULL);
    const Status unfinished = runs ? STATUS_PARTIAL : STATUS_NO_DEVICE;
    if (!end->started)
        error_set(error, STATUS_FAILED,
                  "it was never started: the job was interrupted, or ran out of processes");
    else if (end->timed_out)
        error_set(error, unfinished,
                  "it was stopped at its deadline of %g s; see %s/" FOLDER_LOG
                  ", or raise --timeout",
                  fleet->timeout_seconds, folder);
    else if (WIFSIGNALED(end->wait_status))
        error_set(error, STATUS_FAILED, "its process got signal %d (%s); see %s/" FOLDER_LOG,
                  WTERMSIG(end->wait_status), g_strsignal(WTERMSIG(end->wait_status)), folder);
}

static void take_result(void *context, guint index, const WorkerEnd *end)
{
    Job *job = context;
    const Fleet *fleet = job->fleet;
    g_autofree char *folder = member_folder(fleet, index);
    g_autoptr(GError) failure = NULL;
    json_t *result = result_read(folder);
    explain_end(fleet, folder, end, &failure);
    if (!result && !failure)
        error_set(&failure, STATUS_FAILED, "%s/" FOLDER_RESULT " is gone; leave the folder alone",
                  folder);
    if (failure && result_status(result) != STATUS_NOT_RESTORED) {
        json_auto_t *own = result;
        result = result_new(failure, json_object_get(own, "runs"));
        result_write(folder, result, NULL);
    }
    summary_complete_row(result, roster_at(fleet->roster, index)->name, end->seconds);
    json_array_set_new(job->rows, index, result);
    console_progress(fleet->console, "%u of %u devices are done", ++job->ended,
                     fleet->roster->members->len);
}

/* An earlier job may have had other devices, whose recordings must not pass for this one's. */
static bool prepare_folders(const Fleet *fleet, GError **error)
{
    if (!folder_prepare(fleet->folder, error))
        return false;
    g_autoptr(GPtrArray) earlier = folder_list_devices(fleet->folder);
    for (guint i = 0; i < earlier->len; i++) {
        g_autofree char *folder = g_build_filename(fleet->folder, earlier->pdata[i], NULL);
        g_autofree char *log = g_build_filename(folder, FOLDER_LOG, NULL);
        g_autofree char *result = g_build_filename(folder, FOLDER_RESULT, NULL);
        if (!g_file_test(log, G_FILE_TEST_EXISTS))
            continue;
        if (!folder_prepare(folder, error))
            return false;
        unlink(result);
    }
    for (guint i = 0; i < fleet->roster->members->len; i++) {
        g_autofree char *folder = member_folder(fleet, i);
        if (!result_begin(folder, error))
            return false;
    }
    return true;
}

json_t *fleet_run(const Fleet *fleet, GError **error)
{
    if (!prepare_folders(fleet, error))
        return NULL;
    const guint count = fleet->roster->members->len;
    Job job = {fleet, json_array(), 0};
    for (guint i = 0; i < count; i++)
        json_array_append_new(job.rows, json_null());
    console_progress(fleet->console, "recording %u devices", count);
    workers_run(&(WorkerPlan){count, fleet->at_once, fleet->timeout_seconds, run_member,
                              take_result, &job});
    console_progress_end(fleet->console);
    return job.rows;
}
