#include "host/analyze/pass.h"

#include "host/analyze/tracer.h"
#include "host/base/parallel.h"

enum {
    MAX_THREADS = 256,
};

static void add_file_facts(const Pass *pass)
{
    const PerfFile *file = pass->file;
    Profile *profile = pass->profile;
    ProfileQuality *quality = &profile->quality;
    quality->lost_in_rings += file->lost_in_rings;
    *(file->notes ? &quality->lost_on_link : &quality->lost_in_kernel) += file->lost_elsewhere;
    if (file->notes) {
        quality->shortened_stacks += file->notes->shortened_stacks;
        quality->lost_process_records += file->notes->lost_process_records;
    }
    if (!quality->unknown_records)
        quality->first_unknown_type = file->first_unknown_type;
    quality->unknown_records += file->unknown_records;

    const Machine *machine = pass->machine;
    if (!profile->last_time || machine->first_time < profile->first_time)
        profile->first_time = machine->first_time;
    profile->last_time = MAX(profile->last_time, machine->last_time);
    if (!profile->facts->len)
        for (guint i = 0; i < file->facts->len; i++)
            g_ptr_array_add(profile->facts, (char *)profile_string(profile, file->facts->pdata[i]));
}

/* kallsyms names the kernel all the same, so no gap would tell of it. */
static void note_unused_vmlinux(const Pass *pass)
{
    Profile *profile = pass->profile;
    for (uint32_t i = 0; pass->machine->was_given_vmlinux && i < profile->binaries.count; i++) {
        const BinaryKey *key = &profile->binaries.at[i].key;
        const char *problem = key->kind == BINARY_KERNEL
                                  ? binary_problem(binary_set_get(pass->machine->catalog->set, key))
                                  : NULL;
        if (problem)
            profile_add_note(profile, "--vmlinux is not used: %s", problem);
    }
}

static bool check_branches(const Pass *pass, ProfileEdges edges, GError **error)
{
    const PerfFile *file = pass->file;
    const bool has_branches =
        pass->machine->trace.unit_count || perf_file_has_field(file, PERF_SAMPLE_BRANCH_STACK);
    return has_branches || !edges ||
           FAIL(error, STATUS_USAGE, "%s holds no branches; record with -b, or with -e cs_etm//",
                file->name);
}

Pass *pass_new(PerfFile *file, const Machine *machine, const AnalysisOptions *options,
               Profile *profile, GError **error)
{
    g_autoptr(Pass) pass = g_new(Pass, 1);
    *pass = (Pass){file,
                   machine,
                   profile,
                   .threads = options->threads ? (uint32_t)MIN(options->threads, MAX_THREADS)
                                               : parallel_default_threads(),
                   .samplers = g_ptr_array_new_with_free_func(sampler_free),
                   .rows = unwind_rows_new(),
                   .reader = block_reader_new(file, SAMPLES_WHOLE),
                   .recorded_events = file->event_count};
    if (!selection_parse(&pass->selection, machine, options->times, options->cpus, error) ||
        !itrace_parse(&pass->itrace, options->itrace, error) ||
        !check_branches(pass, profile->detail.edges, error))
        return NULL;
    pass->proguard = proguard_read(options->proguard_maps, error);
    if (!pass->proguard)
        return NULL;
    pass->namer = namer_new(profile, machine->catalog, pass->proguard);
    profile->detail.leaves_only &= file->off_cpu_event < 0;
    while (pass->samplers->len < MIN(pass->threads, MAX(machine->block_count, 1)))
        g_ptr_array_add(pass->samplers,
                        sampler_new(machine, pass->rows, &pass->selection, profile->detail));
    add_file_facts(pass);
    return g_steal_pointer(&pass);
}

void pass_free(Pass *pass)
{
    pass->file->event_count = pass->recorded_events;
    g_ptr_array_unref(pass->samplers);
    g_clear_pointer(&pass->namer, namer_free);
    g_free(pass->rows);
    g_free(pass->events);
    selection_clear(&pass->selection);
    g_clear_pointer(&pass->proguard, proguard_free);
    block_reader_free(pass->reader);
    g_free(pass);
}

bool pass_sample_block(Pass *pass, uint32_t worker, uint32_t *number)
{
    Sampler *sampler = pass->samplers->pdata[worker];
    g_auto(Block) block = {0};
    if (!block_reader_next(pass->reader, &block))
        return false;
    PerfRecord record;
    PerfSample sample;
    while (block_next_record(&block, &record)) {
        if (record.type != PERF_RECORD_SAMPLE)
            continue;
        if (perf_sample_parse(pass->file, &record, &sample))
            sampler_add(sampler, &sample, record.position);
        else
            sampler->damaged++;
    }
    *number = block.index;
    sampler_end_batch(sampler, block.index);
    return true;
}

bool pass_decode_trace(Pass *pass, GError **error)
{
    Sampler *sampler = pass->samplers->pdata[0];
    if (pass->profile->detail.edges == EDGES_AUTOFDO) {
        perf_file_add_made_event(pass->file, AUTOFDO_RANGES, 0);
        perf_file_add_made_event(pass->file, AUTOFDO_BRANCHES, 0);
    }
    return tracer_run(pass->file, &pass->itrace, sampler, pass->profile, error);
}

static ProfileEvent describe_event(const PerfFile *file, uint32_t index)
{
    const struct perf_event_attr *attr = &file->events[index].attr;
    const bool is_clock =
        attr->type == PERF_TYPE_SOFTWARE &&
        (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
    ProfileEvent event = {
        .name = file->events[index].name,
        .unit = is_clock ? UNIT_RUNNING_NS : UNIT_COUNT,
        .has_stacks = attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER),
        .is_tracepoint = attr->type == PERF_TYPE_TRACEPOINT,
    };
    if ((int)index == file->off_cpu_event)
        event = (ProfileEvent){"off-cpu", UNIT_BLOCKED_NS, .has_stacks = event.has_stacks};
    return event;
}

void pass_add_events(Pass *pass)
{
    pass->events = g_renew(uint32_t, pass->events, pass->file->event_count);
    for (uint32_t i = 0; i < pass->file->event_count; i++)
        pass->events[i] = profile_add_event(pass->profile, describe_event(pass->file, i));
}

static int compare_ends(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(StackEnds, stacks));
}

static void add_stack_ends(const Pass *pass)
{
    Profile *profile = pass->profile;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(StackEnds));
    for (guint i = 0; i < pass->samplers->len; i++) {
        const Sampler *sampler = pass->samplers->pdata[i];
        g_array_append_vals(all, sampler->ends.at, sampler->ends.count);
        profile->quality.damaged_records += sampler->damaged;
    }
    g_array_sort(all, compare_ends);
    for (guint i = 0; i < all->len; i++) {
        const StackEnds *ends = &g_array_index(all, StackEnds, i);
        if (ends->end == WALK_NO_STACK)
            continue;
        profile->quality.stacks += ends->stacks;
        if (ends->end == UNWIND_COMPLETE) {
            profile->quality.complete_stacks += ends->stacks;
            continue;
        }
        profile_add_stop(
            profile, (ProfileStop){walk_end_cause(ends->end), namer_binary(pass->namer, ends->code),
                                   .fix = walk_end_fix(ends->end), .stacks = ends->stacks});
    }
}

void pass_finish(Pass *pass)
{
    add_stack_ends(pass);
    ProfileQuality *quality = &pass->profile->quality;
    quality->partial |= pass->file->partial || quality->damaged_records;
    note_unused_vmlinux(pass);
}
