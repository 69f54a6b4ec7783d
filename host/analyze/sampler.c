#include "host/analyze/sampler.h"

#include "host/perfdata/tracing.h"

Sampler *sampler_new(const Machine *machine, UnwindRows *rows, const Selection *selection,
                     ProfileDetail detail)
{
    Sampler *sampler = g_new0(Sampler, 1);
    walker_init(&sampler->walker, machine, rows);
    sampler->selection = selection;
    sampler->detail = detail;
    sampler->range_event = machine->file->event_count;
    sampler->branch_event = machine->file->event_count + 1;
    stack_table_init(&sampler->table, machine->catalog, detail);
    sampler->timeline = g_array_new(FALSE, FALSE, sizeof(ProfileSample));
    sampler->batches = g_array_new(FALSE, FALSE, sizeof(Batch));
    sampler->list = detail.is_listed ? g_new0(SampleList, 1) : NULL;
    return sampler;
}

void sampler_free(void *data)
{
    Sampler *sampler = data;
    walker_clear(&sampler->walker);
    stack_table_clear(&sampler->table);
    intern_clear(&sampler->threads.base);
    intern_clear(&sampler->entries.base);
    intern_clear(&sampler->ends.base);
    g_array_unref(sampler->timeline);
    g_array_unref(sampler->batches);
    g_clear_pointer(&sampler->list, sample_list_free);
    g_free(sampler);
}

static void drain(Sampler *sampler)
{
    const size_t key_size = offsetof(ProfileEntry, samples);
    Tally *const queue = sampler->queue;
    uint32_t stacks[STACK_QUEUE_LENGTH];
    stack_table_drain(&sampler->table, stacks);
    for (uint32_t i = 0; i < sampler->queued; i++)
        queue[i].entry.stack = stacks[i];
    for (uint32_t i = 0; i < sampler->queued; i++)
        intern_prefetch(&sampler->entries.base, &queue[i].entry, key_size);
    for (uint32_t i = 0; i < sampler->queued; i++)
        intern_prefetch_item(&sampler->entries.base, &queue[i].entry, key_size,
                             sizeof(ProfileEntry));
    for (uint32_t i = 0; i < sampler->queued; i++) {
        const uint32_t known = sampler->entries.count;
        const uint32_t index = INTERN_BY(sampler->entries, &queue[i].entry, key_size);
        if (index < known) {
            sampler->entries.at[index].samples += queue[i].entry.samples;
            sampler->entries.at[index].weight += queue[i].entry.weight;
        }
        if (sampler->detail.timeline && !sampler->detail.edges) {
            const ProfileEntry *entry = &queue[i].entry;
            const ProfileSample sample = {queue[i].time, entry->weight, entry->event, entry->thread,
                                          entry->stack};
            g_array_append_val(sampler->timeline, sample);
        }
    }
    sampler->queued = 0;
}

/* For g_free; may be NULL. */
static char *format_fields(const Sampler *sampler, const PerfSample *sample)
{
    const TraceFormat *format = sampler->walker.machine->file->events[sample->event].trace_format;
    const bool has_fields = format && cursor_left(&sample->raw);
    const bool has_branches = sampler->detail.branch_lists && cursor_left(&sample->branches);
    if (!has_fields && !has_branches)
        return NULL;
    GString *text = g_string_new(NULL);
    if (has_fields)
        trace_format_append(format, sample->raw, text);
    else
        branches_append(sample->branches, text);
    return g_string_free(text, FALSE);
}

/* Adds to the stack that the walker holds. `time` is in the machine's terms. */
static void tally(Sampler *sampler, const PerfSample *sample, uint64_t time, ProfileEntry entry)
{
    const Walker *walker = &sampler->walker;
    ProfileThread thread = {machine_thread_name(walker->machine, sample->tid, time), sample->pid,
                            sample->tid};
    if (sampler->detail.thread_names_only && thread.comm)
        thread.pid = thread.tid = -1;
    entry.thread = INTERN(sampler->threads, &thread);
    const uint32_t depth = sampler->detail.leaves_only ? 1 : walker->depth;
    if (sampler->list) {
        g_autofree char *fields =
            entry.event == sample->event ? format_fields(sampler, sample) : NULL;
        sample_list_add(sampler->list,
                        &(ListedSample){sample->time, entry.weight, sample->ip, fields,
                                        .event = entry.event, .cpu = sample->cpu},
                        entry.thread, walker->frames, depth);
        return;
    }
    entry.cpu = sampler->detail.cpus ? sample->cpu : -1;
    sampler->queue[sampler->queued++] = (Tally){entry, sample->time};
    if (stack_table_queue(&sampler->table, walker->frames, depth))
        drain(sampler);
}

static ProfileEntry one_sample(uint32_t event, uint64_t weight)
{
    return (ProfileEntry){.event = event, .samples = 1, .weight = weight};
}

static void tally_counters(Sampler *sampler, PerfSample sample, uint64_t position, uint64_t time)
{
    const Machine *machine = sampler->walker.machine;
    for (uint64_t id, total; perf_sample_next_counter(machine->file, &sample, &id, &total);) {
        const PerfEvent *event = perf_file_event_by_id(machine->file, id);
        const uint64_t before =
            history_at(&machine->counters, machine_counter_key(machine, &sample, id), position);
        if (event && total > before)
            tally(sampler, &sample, time,
                  one_sample((uint32_t)(event - machine->file->events), total - before));
    }
}

static void count_end(Sampler *sampler)
{
    const Walker *walker = &sampler->walker;
    const bool stopped = walker->end != UNWIND_COMPLETE && walker->end != WALK_NO_STACK;
    const StackEnds key = {walker->end, stopped ? walker->last_code : CODE_UNKNOWN, 0};
    const uint32_t index = INTERN_BY(sampler->ends, &key, offsetof(StackEnds, stacks));
    sampler->ends.at[index].stacks++;
}

void sampler_add_edge(Sampler *sampler, const PerfSample *sample, uint64_t position, Edge edge)
{
    const bool is_autofdo = sampler->detail.edges == EDGES_AUTOFDO;
    const bool is_wanted = is_autofdo || (edge.kind != EDGE_RANGE && edge.to);
    if (!is_wanted || !selection_admits(sampler->selection, sample))
        return;
    const uint64_t time = sampler->walker.machine->has_times ? sample->time : position;
    const bool has_target = !is_autofdo || edge.kind != EDGE_TRACED_INDIRECT;
    walker_walk_edge(&sampler->walker, sample->pid, time, has_target ? &edge.from : NULL,
                     has_target ? edge.to : edge.from);
    const uint32_t autofdo_event =
        edge.kind == EDGE_RANGE ? sampler->range_event : sampler->branch_event;
    tally(sampler, sample, time,
          (ProfileEntry){.event = is_autofdo ? autofdo_event : sample->event,
                         .samples = edge.count,
                         .weight = edge.count});
}

static void add_edges(Sampler *sampler, const PerfSample *sample, uint64_t position, uint64_t time)
{
    const struct perf_event_attr *attr = &sampler->walker.machine->file->events[sample->event].attr;
    if (sampler->detail.edges == EDGES_AUTOFDO) {
        walker_walk_edge(&sampler->walker, sample->pid, time, NULL, sample->ip);
        tally(sampler, sample, time, one_sample(sample->event, 1));
        if (perf_attr_has_lbr_stack(attr))
            return;
    }
    Edge edge;
    for (BranchEdges edges = branch_edges(attr, sample); branch_edges_next(&edges, &edge);)
        sampler_add_edge(sampler, sample, position, edge);
}

void sampler_add(Sampler *sampler, const PerfSample *sample, uint64_t position)
{
    if (!selection_admits(sampler->selection, sample))
        return;
    const Machine *machine = sampler->walker.machine;
    const uint64_t time = machine->has_times ? sample->time : position;
    if (sampler->detail.edges) {
        add_edges(sampler, sample, position, time);
        return;
    }
    walker_walk(&sampler->walker, sample, time);
    count_end(sampler);
    const bool is_off_cpu = (int)sample->event == machine->file->off_cpu_event;
    if (machine_samples_counters(machine, sample))
        tally_counters(sampler, *sample, position, time);
    else
        tally(sampler, sample, time,
              one_sample(sample->event, is_off_cpu
                                            ? machine_time_blocked(machine, sample->tid, time)
                                            : sample->period));
}

void sampler_end_batch(Sampler *sampler, uint32_t number)
{
    if (sampler->list)
        return;
    drain(sampler);
    GArray *batches = sampler->batches;
    const Batch last = batches->len ? g_array_index(batches, Batch, batches->len - 1) : (Batch){0};
    const Batch batch = {number,           sampler,
                         last.entries_end, sampler->entries.count,
                         last.samples_end, sampler->timeline->len};
    g_array_append_val(batches, batch);
}
