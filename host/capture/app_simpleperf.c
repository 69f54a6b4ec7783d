#include "host/capture/app_simpleperf.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/capture/event_parser.h"
#include "host/capture/probe.h"
#include "host/device/android.h"

enum {
    DEFAULT_FREQUENCY = 1000
};

bool simpleperf_check_options(const RecordOptions *options, GError **error)
{
    const Sampling *sampling = &options->sampling;
    const struct {
        bool given;
        const char *name;
    } unmatched[] = {{options->target.delay_ms != 0, "-D"},
                     {options->target.control_fifo != NULL, "--control"},
                     {options->governor != NULL, "--governor"},
                     {sampling->branches, "-b"},
                     {sampling->call_graph == CALL_GRAPH_LBR, "--call-graph lbr"},
                     {sampling->aux_pages || sampling->aux_bytes || sampling->flush_ms ||
                          sampling->trace_filters,
                      "options for CoreSight"},
                     {sampling->raw_stacks, "--raw-stacks"},
                     {sampling->per_thread, "--per-thread"},
                     {sampling->readers != 0, "--threads"}};
    for (size_t i = 0; i < G_N_ELEMENTS(unmatched); i++)
        if (unmatched[i].given)
            return FAIL(error, STATUS_USAGE,
                        "this app is recorded by the phone's simpleperf, which has no %s; leave "
                        "that out",
                        unmatched[i].name);
    return true;
}

G_GNUC_PRINTF(3, 4)
static void add_option(GStrvBuilder *words, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_strv_builder_add_many(words, name, value, NULL);
}

/* Emulators have no cycle counter, and recent phones keep an app's own profiler out of the kernel.
 */
static void add_default_event(Device *device, const Sampling *sampling, GStrvBuilder *words)
{
    const struct perf_event_attr cycles = {.type = PERF_TYPE_HARDWARE,
                                           .config = PERF_COUNT_HW_CPU_CYCLES,
                                           .sample_freq = DEFAULT_FREQUENCY,
                                           .freq = 1,
                                           .exclude_kernel = 1};
    const bool has_cycles =
        !sampling->off_cpu && !probe_attr(&(Probe){device->session, false, NULL}, &cycles, NULL);
    add_option(words, "-e", "%s%s", has_cycles ? "cpu-cycles" : "cpu-clock",
               device_info(device)->numbers.uid ? ":u" : "");
}

static void add_sampling(Device *device, const Sampling *sampling, GStrvBuilder *words)
{
    /* A rate applies to the events that follow it. */
    if (sampling->period)
        add_option(words, "-c", "%" PRIu64, sampling->period);
    else
        add_option(words, "-f", "%" PRIu64,
                   sampling->frequency ? sampling->frequency : DEFAULT_FREQUENCY);
    g_autoptr(GRegex) perf_name = g_regex_new("(^|,)cycles(?=$|[,:])", G_REGEX_RAW, 0, NULL);
    for (char **names = sampling->events; names && *names; names++) {
        g_autofree char *its = g_regex_replace(perf_name, *names, -1, 0, "\\1cpu-cycles", 0, NULL);
        add_option(words, "-e", "%s", its);
    }
    if (!sampling->events)
        add_default_event(device, sampling, words);
    if (sampling->call_graph == CALL_GRAPH_FP)
        add_option(words, "--call-graph", "fp");
    else if (sampling->call_graph == CALL_GRAPH_DWARF && sampling->dump_bytes)
        add_option(words, "--call-graph", "dwarf,%" PRIu64, sampling->dump_bytes);
    else if (sampling->call_graph == CALL_GRAPH_DWARF)
        g_strv_builder_add(words, "-g");
    if (sampling->off_cpu)
        g_strv_builder_add(words, "--trace-offcpu");
    const uint64_t page = device_info(device)->numbers.page_size;
    const uint64_t pages =
        MIN(sampling->ring_pages + (sampling->ring_bytes + page - 1) / page, G_MAXINT32);
    if (pages)
        add_option(words, "-m", "%" PRIu64,
                   (uint64_t)1 << (pages > 1 ? g_bit_storage(pages - 1) : 0));
}

static char **simpleperf_command(Device *device, const char *package, const RecordOptions *options)
{
    const RunTarget *target = &options->target;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "simpleperf", "record", "--app", package, NULL);
    g_autoptr(GString) cpus = g_string_new(NULL);
    CPUSET_FOR_EACH(cpu, &target->cpus)
    {
        g_string_append_printf(cpus, "%s%d", cpus->len ? "," : "", cpu);
    }
    if (target->has_cpus)
        add_option(words, "--cpu", "%s", cpus->str);
    add_sampling(device, &options->sampling, words);
    char seconds[G_ASCII_DTOSTR_BUF_SIZE];
    if (target->duration_seconds)
        add_option(words, "--duration", "%s",
                   g_ascii_formatd(seconds, sizeof seconds, "%g", target->duration_seconds));
    if (options->size_limit)
        add_option(words, "--size-limit", "%" PRIu64, options->size_limit);
    if (target->no_inherit)
        g_strv_builder_add(words, "--no-inherit");
    return g_strv_builder_end(words);
}

/* simpleperf's header and names come whole or not at all, so a part of its file is not kept. */
typedef struct {
    const RecordOptions *options;
    const Console *console;
    char *temporary_path;
    FILE *file;
    uint64_t size;
} Download;

static void download_clear(Download *download)
{
    if (download->file) {
        fclose(download->file);
        unlink(download->temporary_path);
    }
    g_free(download->temporary_path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Download, download_clear)

static bool fail_to_write(const Download *download, GError **error)
{
    return FAIL(error, STATUS_FAILED, "cannot write %s: %s; make room, or use -o",
                download->options->output, g_strerror(errno));
}

static bool on_start(void *context, const WireStarted *started, GError **error)
{
    (void)started;
    (void)error;
    const Download *download = context;
    const RunTarget *target = &download->options->target;
    if (!target->host_command && !target->duration_seconds)
        console_notice(download->console, "recording; press Ctrl-C to finish");
    return true;
}

static bool on_frame(void *context, const WireFrame *frame, GError **error)
{
    Download *download = context;
    if (frame->type != WIRE_DATA)
        return true;
    if (!download->temporary_path) {
        download->temporary_path = g_strconcat(download->options->output, ".XXXXXX", NULL);
        download->file = fdopen(
            g_mkstemp_full(download->temporary_path, O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR), "w");
    }
    const size_t size = cursor_left(&frame->payload);
    download->size += size;
    console_progress(download->console, "fetching the recording, %.1f MB",
                     (double)download->size / 1e6);
    return (download->file && fwrite(frame->payload.at, 1, size, download->file) == size) ||
           fail_to_write(download, error);
}

static bool publish(const Download *download, GError **error)
{
    const char *path = download->options->output;
    g_autofree char *old_path = g_strconcat(path, ".old", NULL);
    if (!download->file)
        return FAIL(error, STATUS_REFUSED, "simpleperf wrote nothing; the phone may be full");
    return (fflush(download->file) == 0 && (rename(path, old_path) == 0 || errno == ENOENT) &&
            rename(download->temporary_path, path) == 0) ||
           fail_to_write(download, error);
}

bool simpleperf_record(Device *device, const char *package, const RecordOptions *options,
                       const RunUser *user, RecordResult *result, GError **error)
{
    android_allow_events(device);
    /* The request needs an event, which the agent does not open. */
    g_autoptr(GPtrArray) events = event_list_new();
    if (!android_guard_properties(device, error) ||
        !events_parse(device->session, "cpu-clock", events, error))
        return false;
    g_auto(GStrv) command = simpleperf_command(device, package, options);
    RunTarget target = options->target;
    target.command = command;
    const RunPlan plan = {&target, events, {.flags = RECORD_BY_SIMPLEPERF}};
    g_auto(Download) download = {.options = options, .console = user->console};
    const RunHooks hooks = {on_start, on_frame, NULL, &download};
    console_notice(user->console, "using the phone's simpleperf");
    if (!run_on_device(device->session, &plan, user, &hooks, &result->run, error) ||
        !publish(&download, error))
        return false;
    g_array_set_size(result->run.counts, 0);
    result->totals.wire_bytes = download.size;
    result->profile = analyze(options->output, &options->paths, &(AnalysisOptions){0}, error);
    return result->profile != NULL;
}
