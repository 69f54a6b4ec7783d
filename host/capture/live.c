#include "host/capture/live.h"

#include <unistd.h>

#include "host/capture/fetcher.h"
#include "host/capture/recording_file.h"
#include "host/capture/window.h"
#include "host/device/android.h"

typedef struct {
    Device *device;
    const LiveOptions *options;
    const LiveViewer *viewer;
    Symfs *symfs;
    RunPlan plan;
    KernelCapture kernel;
    char *folder, *path; /* of the recording, until it is under way and needs no name */
    RecordingFile *file;
    Fetcher *fetcher;
    Window *window;
    GArray *step_times; /* int64_t: when the window begins, and each of its steps ends */
    GError *error;
} Live;

static void live_clear(Live *live)
{
    g_clear_pointer(&live->window, window_free);
    g_clear_pointer(&live->fetcher, fetcher_free);
    g_clear_pointer(&live->file, recording_file_free);
    if (live->folder)
        rmdir(live->folder);
    g_free(live->folder);
    g_free(live->path);
    g_clear_pointer(&live->symfs, symfs_free);
    g_clear_pointer(&live->plan.events, g_ptr_array_unref);
    kernel_capture_clear(&live->kernel);
    g_array_unref(live->step_times);
}

static bool prepare(Live *live, const Console *console, GError **error)
{
    Device *device = live->device;
    const LiveOptions *options = live->options;
    g_autofree char *kernel_problem = NULL;
    android_allow_events(device);
    live->symfs = symfs_open(options->paths.symfs, link_name(device->link), error);
    if (!live->symfs ||
        !sampling_plan(device->session, &options->sampling, &options->target, console, &live->plan,
                       error) ||
        !recording_capture_kernel(device, live->symfs, &live->plan, &live->kernel, &kernel_problem,
                                  error))
        return false;
    live->folder = g_dir_make_tmp("devprof-top-XXXXXX", error);
    if (!live->folder)
        return false;
    live->path = g_build_filename(live->folder, "perf.data", NULL);
    const RecordingSetup setup = {.path = live->path,
                                  .device = device,
                                  .plan = &live->plan,
                                  .kernel = &live->kernel,
                                  .kernel_problem = kernel_problem};
    live->file = recording_file_new(&setup, error);
    if (live->file)
        live->fetcher = fetcher_start(device, live->symfs, live->file->notes->recording_id, error);
    return live->fetcher != NULL;
}

static void note_time(Live *live)
{
    const int64_t now = g_get_monotonic_time();
    g_array_append_val(live->step_times, now);
    if (live->step_times->len > live->options->window_steps + 1)
        g_array_remove_index(live->step_times, 0);
}

static double seconds_since(const Live *live, guint step)
{
    return (double)(g_get_monotonic_time() - g_array_index(live->step_times, int64_t, step)) /
           G_USEC_PER_SEC;
}

static bool on_start(void *context, const WireStarted *started, GError **error)
{
    Live *live = context;
    if (!recording_file_start(live->file, started, error))
        return false;
    live->window = window_new(live->path, live->options->window_steps, error);
    unlink(live->path);
    rmdir(live->folder);
    g_clear_pointer(&live->folder, g_free);
    note_time(live);
    if (live->window)
        live->viewer->started(live->viewer->context);
    return live->window != NULL;
}

static bool on_frame(void *context, const WireFrame *frame, GError **error)
{
    Live *live = context;
    return frame->type != WIRE_RECORDS || intake_take(live->file->intake, frame->payload, error);
}

static bool take_step(Live *live, LiveUpdate *update, GError **error)
{
    note_time(live);
    *update = (LiveUpdate){.seconds = seconds_since(live, 0)};
    if (window_advance(live->window, error))
        update->profile =
            analyze(window_path(live->window), &live->options->paths, &(AnalysisOptions){0}, error);
    return update->profile != NULL;
}

static void show(const Live *live, LiveUpdate update)
{
    update.profile->quality.partial = false; /* it is unfinished, not cut short */
    live->viewer->show(live->viewer->context, update);
}

static bool show_step(Live *live, GError **error)
{
    LiveUpdate update;
    if (!take_step(live, &update, error))
        return false;
    const bool was_asked = fetcher_ask(live->fetcher, update.profile);
    update.pull_problem = fetcher_problem(live->fetcher);
    update.is_pulling = !was_asked && !update.pull_problem;
    show(live, update);
    return true;
}

static bool on_tick(void *context)
{
    Live *live = context;
    const LiveWish wish = live->viewer->ask(live->viewer->context);
    const guint last = live->step_times->len - 1;
    if (wish == LIVE_STOP || live->error)
        return true;
    if (wish == LIVE_START_AFRESH) {
        window_forget_samples(live->window);
        g_array_remove_range(live->step_times, 0, last);
        return false;
    }
    return seconds_since(live, last) >= live->options->step_seconds &&
           !show_step(live, &live->error);
}

/* A short command may end before the first step, with none of its binaries pulled. */
static bool show_last_step(Live *live, GError **error)
{
    g_clear_pointer(&live->fetcher, fetcher_free);
    LiveUpdate update;
    if (!take_step(live, &update, error))
        return false;
    g_auto(Puller) puller = puller_make(live->device, live->symfs, live->file->notes->recording_id);
    const bool pulled = puller_complete(&puller, window_path(live->window), &live->options->paths,
                                        &update.profile, error);
    show(live, update);
    return pulled;
}

bool live_run(Device *device, const LiveOptions *options, const RunUser *user,
              const LiveViewer *viewer, RunResult *result, GError **error)
{
    Live live = {device, options, viewer, .step_times = g_array_new(FALSE, FALSE, sizeof(int64_t))};
    const RunHooks hooks = {on_start, on_frame, on_tick, &live};
    g_autoptr(GError) cause = NULL;
    if (prepare(&live, user->console, &cause) &&
        run_on_device(device->session, &live.plan, user, &hooks, result, &cause) && !live.error &&
        !result->interrupted && viewer->ask(viewer->context) != LIVE_STOP)
        show_last_step(&live, &cause);
    live_clear(&live);
    g_autoptr(GError) step_error = live.error;
    if (!device_restore_settings(device, error))
        return false;
    if (!cause && !step_error)
        return true;
    g_propagate_error(error, g_error_copy(cause ? cause : step_error));
    return false;
}
