#include "host/capture/recording_file.h"

#include "host/capture/conditions.h"
#include "host/capture/tracepoint.h"

static const Event *event_at(const RecordingFile *file, guint index)
{
    return file->plan->events->pdata[index];
}

static WireAttr *file_attrs(const RecordingFile *file, uint32_t dump_bytes)
{
    const struct perf_event_attr tracker = wire_attr_unpack(&file->plan->options.tracker);
    WireAttr *attrs = g_new(WireAttr, file->plan->events->len);
    for (guint i = 0; i < file->plan->events->len; i++) {
        struct perf_event_attr attr = event_attr(event_at(file, i), 0);
        attr.sample_stack_user = MIN(attr.sample_stack_user, dump_bytes);
        attr.read_format = 0; /* it concerns no record, and older readers reject the newest flags */
        /* In the file, the tracker's records belong to the first event. */
        attr.mmap = attr.mmap2 = attr.comm = attr.task = i == 0;
        attr.comm_exec = i == 0 && tracker.comm_exec;
        attrs[i] = wire_attr_pack(&attr);
    }
    return attrs;
}

/* Takes over the lines of `facts`. */
static void add_facts(Notes *notes, GPtrArray *facts)
{
    const guint count = notes->facts ? g_strv_length(notes->facts) : 0;
    notes->facts = g_renew(char *, notes->facts, count + facts->len + 1);
    for (guint i = 0; i < facts->len; i++)
        notes->facts[count + i] = facts->pdata[i];
    notes->facts[count + facts->len] = NULL;
}

static const AgentInfo *recorded_info(const RecordingFile *file)
{
    return file->past ? file->past->info : device_info(file->device);
}

static Notes *first_notes(const RecordingFile *file, const RecordingSetup *setup)
{
    const AgentInfo *info = recorded_info(file);
    const guint count = file->plan->events->len;
    Notes *notes = g_new(Notes, 1);
    *notes = (Notes){.recording_id = g_uuid_string_random(),
                     .device = g_strdup(link_name(file->device->link)),
                     .machine = g_strdup(info->machine),
                     .boot_id = g_strdup(info->boot_id),
                     .kernel_id = g_strdup(setup->kernel->id),
                     .kernel_problem = g_strdup(setup->kernel_problem),
                     .event_names = g_new0(char *, count + 1),
                     .pointer_mask = info->numbers.pointer_mask,
                     .off_cpu_event = -1};
    for (guint i = 0; i < count; i++) {
        notes->event_names[i] = g_strdup(event_at(file, i)->name);
        if (event_at(file, i)->attr.context_switch)
            notes->off_cpu_event = (int)i;
    }
    g_autoptr(GPtrArray) facts = g_ptr_array_new();
    g_autoptr(GDateTime) time = file->past ? g_date_time_new_from_unix_utc(file->past->unix_seconds)
                                           : g_date_time_new_now_utc();
    if (time)
        g_ptr_array_add(facts, g_date_time_format(time, "Recorded: %F %T UTC"));
    if (file->past)
        g_ptr_array_add(facts, g_strconcat("Collected as: ", file->past->tag, NULL));
    else
        conditions_describe(file->device->session, "start", facts);
    add_facts(notes, facts);
    return notes;
}

static void put_features(const RecordingFile *file, char **command_line)
{
    PerfWriter *writer = file->writer;
    const AgentInfo *info = recorded_info(file);
    perf_writer_put_string(perf_writer_feature(writer, FEATURE_HOSTNAME), info->hostname);
    perf_writer_put_string(perf_writer_feature(writer, FEATURE_OSRELEASE), info->release);
    perf_writer_put_string(perf_writer_feature(writer, FEATURE_ARCH), info->machine);
    uint32_t available = 0;
    CPUSET_FOR_EACH(cpu, &info->online)
    {
        available = (uint32_t)cpu + 1;
    }
    buffer_u32(perf_writer_feature(writer, FEATURE_NRCPUS), available);
    buffer_u32(perf_writer_feature(writer, FEATURE_NRCPUS), cpuset_count(&info->online));
    if (command_line)
        buffer_u32(perf_writer_feature(writer, FEATURE_CMDLINE), g_strv_length(command_line));
    for (char **word = command_line; word && *word; word++)
        perf_writer_put_string(perf_writer_feature(writer, FEATURE_CMDLINE), *word);
    tracepoint_put_formats(file->device->session, file->plan->events,
                           perf_writer_feature(writer, FEATURE_TRACING_DATA));
}

static bool samples_kernel(const RunPlan *plan)
{
    for (guint i = 0; i < plan->events->len; i++)
        if (!((const Event *)plan->events->pdata[i])->attr.exclude_kernel)
            return true;
    return false;
}

bool recording_capture_kernel(Device *device, const Symfs *symfs, const RunPlan *plan,
                              KernelCapture *kernel, char **problem, GError **error)
{
    if (!samples_kernel(plan)) {
        *problem = g_strdup("only user space was sampled; record with --root, and without :u");
        kernel_show_nothing(symfs);
        return true;
    }
    g_autoptr(GError) cause = NULL;
    if (kernel_capture(device, symfs, kernel, &cause))
        return true;
    if (error_status(cause) != STATUS_REFUSED) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    console_notice(device->console, "kernel frames will have no names: %s", cause->message);
    *problem = g_strdup(cause->message);
    return true;
}

RecordingFile *recording_file_new(const RecordingSetup *setup, GError **error)
{
    g_autoptr(RecordingFile) file = g_new0(RecordingFile, 1);
    file->device = setup->device;
    file->past = setup->past;
    file->plan = setup->plan;
    file->notes = first_notes(file, setup);
    g_autofree WireAttr *attrs = file_attrs(file, UINT32_MAX);
    file->writer =
        perf_writer_new(setup->path, attrs, setup->plan->events->len, file->notes, error);
    if (!file->writer)
        return NULL;
    file->intake = intake_new(file->writer, &setup->plan->options, setup->size_limit);
    put_features(file, setup->command_line);
    const Event *first = event_at(file, 0);
    if (first->trace)
        coresight_put_info(first->trace, event_attr(first, 0).config,
                           perf_writer_records(file->writer));
    kernel_put_mappings(setup->kernel->layout, NULL, perf_writer_records(file->writer));
    return g_steal_pointer(&file);
}

void recording_file_free(RecordingFile *file)
{
    g_clear_pointer(&file->intake, intake_free);
    g_clear_pointer(&file->writer, perf_writer_free);
    notes_free(file->notes);
    g_free(file);
}

bool recording_file_start(RecordingFile *file, const WireStarted *started, GError **error)
{
    g_autofree WireAttr *attrs = file_attrs(file, started->dump_bytes);
    return perf_writer_publish(file->writer, attrs, error);
}

void recording_file_update_kernel(RecordingFile *file, const KernelCapture *earlier,
                                  const KernelCapture *later)
{
    kernel_put_mappings(later->layout, earlier->layout, perf_writer_records(file->writer));
    g_free(file->notes->kernel_id);
    file->notes->kernel_id = g_strdup(later->id);
}

/* With more events than counters they take turns, and each sees only part of the run. */
static void describe_running_times(const RecordingFile *file, const RunResult *result,
                                   GPtrArray *facts)
{
    for (guint i = 0; i < result->counts->len; i++) {
        const WireCount *count = &g_array_index(result->counts, WireCount, i);
        const double share =
            count->enabled_ns ? 100.0 * (double)count->running_ns / (double)count->enabled_ns : 0;
        g_ptr_array_add(facts,
                        g_strdup_printf("Running time of %s: %.3f s (%.0f%% of the time enabled)",
                                        event_at(file, i)->name, (double)count->running_ns / 1e9,
                                        MIN(share, 100)));
    }
}

bool recording_file_finish(RecordingFile *file, const RunResult *result, bool partial,
                           GError **error)
{
    Notes *notes = file->notes;
    notes->partial = partial;
    if (result) {
        notes->shortened_stacks = result->outcome.shortened_stacks;
        notes->lost_process_records = result->outcome.lost_process_records;
        g_autoptr(GPtrArray) facts = g_ptr_array_new();
        if (!file->past)
            conditions_describe(file->device->session, "end", facts);
        describe_running_times(file, result, facts);
        add_facts(notes, facts);
    }
    return perf_writer_finish(file->writer, notes, error);
}
