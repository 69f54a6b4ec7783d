#include "host/capture/waiting.h"
#include "host/cli/app_flags.h"
#include "host/cli/farm.h"
#include "host/cli/record_summary.h"
#include "host/cli/run_flags.h"
#include "host/report/json.h"

typedef struct {
    const Invocation *invocation;
    RecordOptions options;
    FarmFlags farm;
    AppOptions app;
    Gates gates;
    bool json;
    bool wait_ready;
    bool reader_stats;
} RecordJob;

static void record_job_clear(RecordJob *job)
{
    farm_flags_clear(&job->farm);
    run_target_clear(&job->options.target);
    symbol_paths_clear(&job->options.paths);
    g_strfreev(job->options.sampling.events);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordJob, record_job_clear)

static bool parse(Invocation *invocation, RecordJob *job, GError **error)
{
    RecordOptions *options = &job->options;
    options->command_line = invocation->command_line;
    g_auto(TargetFlags) target = {0};
    SamplingFlags sampling = {0};
    const FlagTable target_table = target_flags(&target, &options->target);
    const FlagTable sampling_table = sampling_flags(&sampling, &options->sampling);
    const FlagTable app_table = app_flags(&job->app);
    const FlagTable gate_table = gate_flags(&job->gates);
    const FlagTable farm_table = farm_flags(&job->farm);
    const Option own[] = {
        {"output", 'o', OPTION_STRING, &options->output, "FILE",
         "default: perf.data; an earlier one becomes FILE.old"},
        {"size-limit", 0, OPTION_SIZE, &options->size_limit, "SIZE",
         "stop when the file reaches this size"},
        {"governor", 0, OPTION_STRING, &options->governor, "NAME",
         "hold the CPUs at this governor meanwhile"},
        {"no-pull", 0, OPTION_FLAG, &options->no_pull, NULL, "leave the binaries for pull-symbols"},
        {"symfs", 0, OPTION_STRING, &options->paths.symfs, "DIR",
         "pull into DIR instead of the cache"},
        {"symdir", 0, OPTION_LIST, &options->paths.symdirs, "DIR",
         "also search DIR for symbols, by build id"},
        {"thread-stats", 0, OPTION_FLAG, &job->reader_stats, NULL,
         "show what each reader does, every second"},
        {"wait-ready", 0, OPTION_FLAG, &job->wait_ready, NULL,
         "for cs_etm: wait until the trace devices have appeared"},
        {"json", 0, OPTION_FLAG, &job->json, NULL, "print the summary as one JSON line"},
        {0}};
    const Option *tables[] = {target_table.options,
                              app_table.options,
                              sampling_table.options,
                              own,
                              gate_table.options,
                              farm_table.options,
                              NULL};
    return cli_parse(invocation, tables, error) && gates_validate(&job->gates, error) &&
           app_flags_apply(&job->app, invocation, &options->target, &target, error) &&
           target_flags_apply(&target, invocation, &options->target, error) &&
           sampling_flags_apply(&sampling, &options->target, &options->sampling, error) &&
           symdirs_check(options->paths.symdirs, error);
}

static void print_summary(const RecordJob *job, const Device *device, const RecordResult *result)
{
    if (!job->json) {
        record_summary_print(&job->options, result, stdout);
        return;
    }
    json_t *summary = record_summary_json(device, &job->options, result);
    json_dumpf(summary, stdout, REPORT_JSON_FLAGS);
    putchar('\n');
    json_decref(summary);
}

static const char *explain_no_samples(const RecordOptions *options, const RecordResult *result)
{
    if (result->totals.full)
        return "it reached --size-limit first. Raise that";
    if (options->target.delay_ms)
        return "the target hardly ran once sampling began. Check -D, or raise -F";
    return "the target hardly ran. Record for longer, or raise -F";
}

static bool judge(const RecordJob *job, const RecordResult *result, GError **error)
{
    if (!run_check_commands(&job->options.target, &result->run, error))
        return false;
    if (!result->profile->quality.samples && result->profile->notes->len)
        return profile_check_whole(result->profile, job->options.output, error);
    if (!result->profile->quality.samples)
        return FAIL(error, STATUS_GATE, "%s has no samples: %s", job->options.output,
                    explain_no_samples(&job->options, result));
    return gates_check(&job->gates, result->profile, error);
}

/* A run that was stopped did less work than the others, unless nothing else could end it. */
static bool check_uninterrupted(const RecordJob *job, const RunResult *run, GError **error)
{
    const RunTarget *target = &job->options.target;
    const bool ends_by_itself =
        target->command || target->host_command || target->duration_seconds > 0;
    return !run->interrupted || !(ends_by_itself || job->farm.repeats) ||
           FAIL(error, STATUS_PARTIAL, "%s was interrupted, and holds only part of a run",
                job->options.output);
}

static bool record_once(void *context, Device *device, const char *path, json_t *runs,
                        GError **error)
{
    RecordJob job = *(const RecordJob *)context;
    job.options.output = path;
    if (job.wait_ready && !waiting_until_ready(device, &job.options.sampling, error))
        return false;
    RunUser user = run_user_on_terminal(job.invocation, &job.options.target);
    user.show_reader_stats = job.reader_stats ? reader_stats_print : NULL;
    g_auto(RecordResult) result = {0};
    const bool whole = job.app.package
                           ? record_app(device, &job.app, &job.options, &user, &result, error)
                           : record_device(device, &job.options, &user, &result, error);
    if (result.run.output_ends_mid_line)
        putchar('\n');
    if (result.profile && runs)
        json_array_append_new(runs, record_summary_json(device, &job.options, &result));
    else if (result.profile)
        print_summary(&job, device, &result);
    return whole && (!runs || check_uninterrupted(&job, &result.run, error)) &&
           judge(&job, &result, error);
}

static Status run(Invocation *invocation, GError **error)
{
    g_auto(RecordJob) job = {.invocation = invocation};
    if (parse(invocation, &job, error))
        farm_record(invocation, &job.farm,
                    &(FarmJob){job.options.output, job.options.target.duration_seconds, job.json,
                               record_once, &job},
                    error);
    return STATUS_OK;
}

const Verb verb_record = {
    .name = "record",
    .summary = "Sample a command, processes or a whole device, and pull the symbols",
    .synopsis = "[options] [-- COMMAND ARGS...]",
    .examples = "  devprof --serial X record -- /data/local/tmp/app --flag\n"
                "  devprof --ssh root@board record -a --duration 10\n"
                "  devprof record --app com.example.app --launch --duration 5\n"
                "  devprof record -p surfaceflinger --root --host-cmd ./scroll-test.sh\n"
                "  devprof --local record --off-cpu -e cpu-clock,page-faults -- make\n"
                "  devprof record --all --repeat 5 -o after/ -- /data/local/tmp/bench\n",
    .uses_device = true,
    .takes_command = true,
    .run = run,
};
