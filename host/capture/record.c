#include "host/capture/record.h"

#include <inttypes.h>

#include "host/capture/conditions.h"
#include "host/capture/kernel.h"
#include "host/capture/needs.h"
#include "host/capture/recording_file.h"
#include "host/device/android.h"
#include "host/link/io.h"

enum {
    PROGRESS_INTERVAL_MS = 250,
    /* Fewer samples than this share of those expected, from enough CPU time, earn a notice. */
    THIN_COVERAGE_PERCENT = 25,
    ENOUGH_EXPECTED_SAMPLES = 100,
};

typedef struct {
    Device *device;
    const RecordOptions *options;
    const RunUser *user;
    RecordResult *result;
    Symfs *symfs;
    RunPlan plan;
    KernelCapture kernel;
    RecordingFile *file;
    GError *write_error;
    int64_t started_at, progress_at;
} Recorder;

static void recorder_clear(Recorder *recorder)
{
    g_clear_pointer(&recorder->file, recording_file_free);
    g_clear_pointer(&recorder->symfs, symfs_free);
    g_clear_pointer(&recorder->plan.events, g_ptr_array_unref);
    g_clear_error(&recorder->write_error);
    kernel_capture_clear(&recorder->kernel);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Recorder, recorder_clear)

void record_result_clear(RecordResult *result)
{
    run_result_clear(&result->run);
    g_clear_pointer(&result->profile, profile_free);
}

static bool prepare(Recorder *recorder, GError **error)
{
    Device *device = recorder->device;
    const RecordOptions *options = recorder->options;
    android_allow_events(device);
    recorder->symfs = symfs_open(options->paths.symfs, link_name(device->link), error);
    g_autofree char *kernel_problem = NULL;
    if (!recorder->symfs ||
        !sampling_plan(device->session, &options->sampling, &options->target,
                       recorder->user->console, &recorder->plan, error) ||
        !recording_capture_kernel(device, recorder->symfs, &recorder->plan, &recorder->kernel,
                                  &kernel_problem, error) ||
        (options->governor && !conditions_set_governor(device, options->governor, error)))
        return false;
    if (recorder->user->show_reader_stats)
        recorder->plan.options.flags |= RECORD_READER_STATS;
    const RecordingSetup setup = {.path = options->output,
                                  .device = device,
                                  .plan = &recorder->plan,
                                  .kernel = &recorder->kernel,
                                  .kernel_problem = kernel_problem,
                                  .command_line = options->command_line,
                                  .size_limit = options->size_limit};
    recorder->file = recording_file_new(&setup, error);
    return recorder->file != NULL;
}

/* Without an agent every file reads as missing, which makes the device seem to lack things. */
static void blame_lost_agent(const Device *device, GError **error)
{
    if (session_state(device->session) == SESSION_ALIVE || error_status(*error) == STATUS_NO_DEVICE)
        return;
    g_clear_error(error);
    error_set(error, STATUS_NO_DEVICE, "lost the agent on %s; check the connection",
              link_name(device->link));
}

static bool on_start(void *context, const WireStarted *started, GError **error)
{
    Recorder *recorder = context;
    const RunTarget *target = &recorder->options->target;
    recorder->started_at = g_get_monotonic_time();
    recorder->progress_at = deadline_in_ms(PROGRESS_INTERVAL_MS);
    if (!recording_file_start(recorder->file, started, error))
        return false;
    if (!target->command && !target->host_command && !target->duration_seconds)
        console_notice(recorder->user->console, "recording; press Ctrl-C to finish");
    return true;
}

/* After a failed write the run still ends in order, so that symbols can be pulled. */
static bool on_frame(void *context, const WireFrame *frame, GError **error)
{
    (void)error;
    Recorder *recorder = context;
    if (frame->type == WIRE_RECORDS && !recorder->write_error)
        intake_take(recorder->file->intake, frame->payload, &recorder->write_error);
    return true;
}

static bool on_tick(void *context)
{
    Recorder *recorder = context;
    const IntakeTotals *totals = intake_totals(recorder->file->intake);
    if (!deadline_remaining_ms(recorder->progress_at)) {
        const double seconds =
            (double)(g_get_monotonic_time() - recorder->started_at) / G_USEC_PER_SEC;
        if (recorder->plan.options.aux_bytes)
            console_progress(recorder->user->console, "recording %.1f s, %" PRIu64 " KiB of trace",
                             seconds, totals->trace_bytes >> 10);
        else
            console_progress(
                recorder->user->console,
                "recording %.1f s, %" PRIu64 " samples, %.0f a second, %" PRIu64 " lost", seconds,
                totals->samples, (double)totals->samples / seconds, totals->lost);
        recorder->progress_at = deadline_in_ms(PROGRESS_INTERVAL_MS);
    }
    return totals->full || recorder->write_error;
}

/* Each new process starts its sampling period afresh, so the shortest ones are never sampled. */
static void tell_of_thin_coverage(const Recorder *recorder)
{
    const RecordResult *result = recorder->result;
    const Event *event = recorder->plan.events->pdata[0];
    const struct perf_event_attr attr = event_attr(event, 0);
    const bool follows_time = attr.type == PERF_TYPE_SOFTWARE
                                  ? attr.config <= PERF_COUNT_SW_TASK_CLOCK
                                  : attr.type == PERF_TYPE_HARDWARE && !(uint32_t)attr.config;
    const double seconds = (double)g_array_index(result->run.counts, WireCount, 0).running_ns / 1e9;
    const double expected = seconds * (double)attr.sample_freq;
    const double covered =
        100 * (double)(result->totals.first_event_samples + result->totals.lost) / MAX(expected, 1);
    if (!follows_time || !attr.freq || recorder->options->target.all_processes ||
        result->totals.full || attr.exclude_user || expected < ENOUGH_EXPECTED_SAMPLES ||
        covered >= THIN_COVERAGE_PERCENT)
        return;
    console_notice(
        recorder->user->console,
        "the samples cover only %.0f%% of %.2f CPU-seconds. Processes that live less than one "
        "sampling period are missed%s; use -a (with --root), or raise -F",
        covered, seconds, attr.exclude_kernel ? ", and so is time in the kernel" : "");
}

/* The workload may have loaded a module. */
static void recapture_kernel(Recorder *recorder)
{
    g_auto(KernelCapture) later = {0};
    if (recorder->kernel.id && kernel_capture(recorder->device, recorder->symfs, &later, NULL))
        recording_file_update_kernel(recorder->file, &recorder->kernel, &later);
    recorder->result->pulled_bytes += later.pulled_bytes;
}

/* Fails with the reason why the recording is partial, or why there is none. */
static bool capture(Recorder *recorder, GError **error)
{
    RecordResult *result = recorder->result;
    const RunHooks hooks = {on_start, on_frame, on_tick, recorder};
    g_autoptr(GError) cut = NULL;
    const bool ran = run_on_device(recorder->device->session, &recorder->plan, recorder->user,
                                   &hooks, &result->run, &cut);
    result->totals = *intake_totals(recorder->file->intake);
    result->pulled_bytes = recorder->kernel.pulled_bytes;
    if (!result->run.started) {
        g_propagate_error(error, g_steal_pointer(&cut));
        return false;
    }
    if (ran && result->run.outcome.end == END_BACKLOG)
        error_set(&cut, STATUS_PARTIAL,
                  "the link is too slow even for the mapping records; record fewer processes");
    if (result->totals.full)
        console_notice(recorder->user->console, "stopped at the size limit");
    if (ran && !recorder->write_error) {
        recapture_kernel(recorder);
        tell_of_thin_coverage(recorder);
    }
    if (!recorder->write_error)
        recording_file_finish(recorder->file, ran ? &result->run : NULL, cut != NULL,
                              &recorder->write_error);
    const GError *reason = recorder->write_error ? recorder->write_error : cut;
    return !reason || FAIL(error, STATUS_PARTIAL, "%s\n%s is partial: it holds what had arrived",
                           reason->message, recorder->options->output);
}

static bool pull_and_analyze(Recorder *recorder, GError **error)
{
    const RecordOptions *options = recorder->options;
    RecordResult *result = recorder->result;
    g_autoptr(Analysis) analysis = analysis_open(options->output, &options->paths, error);
    g_autoptr(Profile) profile = profile_new((ProfileDetail){0});
    if (!analysis || !analysis_add_to(analysis, &(AnalysisOptions){0}, profile, error))
        return false;
    result->profile = g_steal_pointer(&profile);
    if (options->no_pull)
        return true;
    const bool reachable = device_revive(recorder->device);
    g_auto(Puller) puller =
        puller_make(recorder->device, recorder->symfs, recorder->file->notes->recording_id);
    /* After a reboot, the same process ids are other programs'. */
    puller.skips_jit_files =
        strcmp(recorder->file->notes->boot_id, device_info(recorder->device)->boot_id) != 0;
    g_autoptr(GError) cause = NULL;
    const bool pulled =
        reachable &&
        puller_complete(&puller, options->output, &options->paths, &result->profile, &cause) &&
        puller_pull_startup_code(&puller, analysis, &cause);
    result->pulled_files = puller.files;
    result->pulled_bytes += puller.bytes;
    return pulled ||
           FAIL(error, STATUS_PARTIAL,
                "%s\nsome symbols are missing; 'devprof pull-symbols -i %s' fetches them later",
                cause ? cause->message : "the device is gone", options->output);
}

bool record_device(Device *device, const RecordOptions *options, const RunUser *user,
                   RecordResult *result, GError **error)
{
    g_auto(Recorder)
        recorder = {.device = device, .options = options, .user = user, .result = result};
    g_autoptr(GError) capture_error = NULL;
    g_autoptr(GError) restore_error = NULL;
    g_autoptr(GError) pull_error = NULL;
    if (prepare(&recorder, &capture_error))
        capture(&recorder, &capture_error);
    else
        blame_lost_agent(device, &capture_error);
    device_restore_settings(device, &restore_error);
    if (result->run.started)
        pull_and_analyze(&recorder, &pull_error);
    if (result->profile)
        needs_note(recorder.symfs, options->output, result->profile);

    /* The gravest decides the status; the others are still told. */
    GError **errors[] = {&restore_error, &capture_error, &pull_error};
    GError **gravest = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(errors); i++) {
        if (*errors[i] && gravest)
            console_notice(user->console, "%s", (*errors[i])->message);
        else if (*errors[i])
            gravest = errors[i];
    }
    if (gravest)
        g_propagate_error(error, g_steal_pointer(gravest));
    return !gravest;
}
