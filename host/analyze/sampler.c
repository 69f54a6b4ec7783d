#include "host/analyze/sampler.h"

#include "host/perfdata/tracing.h"
#include "proto/memory.h"

enum {
    STRING_CHUNK_SIZE = 1 << 16,
    PREFETCHED_LEVELS = 8,   /* a new stack mostly differs from a known one near its leaf */
    RECENT_STACKS = 1 << 15, /* few enough to stay in the CPU's cache */
};

Sampler *sampler_new(const Machine *machine, const Selection *selection, ProfileDetail detail)
{
    Sampler *sampler = g_new0(Sampler, 1);
    walker_init(&sampler->walker, machine);
    sampler->selection = selection;
    sampler->detail = detail;
    sampler->range_event = machine->file->event_count;
    sampler->branch_event = machine->file->event_count + 1;
    /* Symbols that the recording carries are added only once all hits are known. */
    sampler->by_function = !detail.addresses && !detail.lines && !detail.inlines &&
                           !g_hash_table_size(machine->file->embedded_files);
    sampler->timeline = g_array_new(FALSE, FALSE, sizeof(ProfileSample));
    sampler->batches = g_array_new(FALSE, FALSE, sizeof(Batch));
    sampler->trace_fields = g_string_chunk_new(STRING_CHUNK_SIZE);
    sampler->path = g_new(PathStep, WALKER_MAX_DEPTH);
    sampler->recent_stacks = detail.timeline_only ? g_new0(RecentStack, RECENT_STACKS) : NULL;
    const HashedStack root = {0};
    if (detail.timeline_only)
        ARRAY_PUSH(sampler->stacks.at, sampler->stacks.count) = root;
    else
        INTERN_BY(sampler->stacks, &root, sizeof root.hash);
    return sampler;
}

void sampler_free(void *data)
{
    Sampler *sampler = data;
    walker_clear(&sampler->walker);
    intern_clear(&sampler->locations.base);
    intern_clear(&sampler->functions.base);
    intern_clear(&sampler->threads.base);
    intern_clear(&sampler->stacks.base);
    intern_clear(&sampler->entries.base);
    intern_clear(&sampler->ends.base);
    g_array_unref(sampler->timeline);
    g_array_unref(sampler->batches);
    g_string_chunk_free(sampler->trace_fields);
    g_free(sampler->path);
    g_free(sampler->recent_stacks);
    g_free(sampler);
}

static inline uint32_t add_location(Sampler *sampler, Location location)
{
    const KnownLocation key = {location, 0};
    return INTERN_BY(sampler->locations, &key, sizeof location);
}

static uint32_t first_in_function(Sampler *sampler, Location location, uint32_t own)
{
    const Code *code = catalog_code(sampler->walker.machine->catalog, location.code);
    Symbol symbol;
    if (!location_find_symbol(&location, code, &symbol))
        return own;
    const KnownLocation function = {{symbol.start, location.code, (uint32_t)symbol.size}, own};
    const uint32_t index = INTERN_BY(sampler->functions, &function, sizeof location);
    return sampler->functions.at[index].frame;
}

static inline uint32_t function_frame(Sampler *sampler, Location location)
{
    const uint32_t index = add_location(sampler, location);
    KnownLocation *known = &sampler->locations.at[index];
    if (!known->frame)
        known->frame = first_in_function(sampler, location, index + 1);
    return known->frame - 1;
}

static inline uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 32) * 0x9e3779b97f4a7c15U;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
    return value ^ value >> 32;
}

/* Fills sampler->path. Frames that stand for addresses are looked up only if their stack is new. */
static void hash_path(Sampler *sampler, uint32_t depth)
{
    const Location *locations = sampler->walker.frames;
    PathStep *step = sampler->path;
    const PathStep *const last_end = step + sampler->path_depth;
    uint32_t changed = depth; /* the frames nearest the leaf */
    uint64_t hash = 0;
    for (; changed && step < last_end &&
           memcmp(&step->location, &locations[changed - 1], sizeof *locations) == 0;
         changed--)
        hash = step++->stack.hash;
    for (uint32_t level = 0; level < changed; level++)
        intern_prefetch(&sampler->locations.base, &locations[level], sizeof *locations);
    for (uint32_t level = changed; level--; step++) {
        const Location location = locations[level];
        const uint32_t frame = sampler->by_function ? function_frame(sampler, location) : 0;
        hash = mix(hash + (sampler->by_function
                               ? frame + 1
                               : location.offset + mix(2ULL * location.code + location.skew + 1)));
        *step = (PathStep){location, {hash, PROFILE_ROOT, frame}};
        if (level < PREFETCHED_LEVELS)
            intern_prefetch(&sampler->stacks.base, &hash, sizeof hash);
    }
    sampler->path_depth = depth;
}

static inline uint32_t add_stack(Sampler *sampler, const HashedStack *stack)
{
    if (!sampler->recent_stacks)
        return INTERN_BY(sampler->stacks, stack, sizeof stack->hash);
    RecentStack *recent = &sampler->recent_stacks[stack->hash % RECENT_STACKS];
    if (recent->hash != stack->hash) {
        *recent = (RecentStack){stack->hash, sampler->stacks.count};
        ARRAY_PUSH(sampler->stacks.at, sampler->stacks.count) = *stack;
    }
    return recent->stack;
}

static uint32_t intern_stack(Sampler *sampler)
{
    const uint32_t depth = sampler->detail.leaves_only ? 1 : sampler->walker.depth;
    hash_path(sampler, depth);
    const uint32_t known = sampler->stacks.count;
    uint32_t leaf = PROFILE_ROOT;
    for (uint32_t level = 0; level < depth; level++) {
        const PathStep *step = &sampler->path[depth - 1 - level];
        const uint32_t stack = add_stack(sampler, &step->stack);
        /* The stacks that are new follow each other, callee first. */
        *(level ? &sampler->stacks.at[known + level - 1].caller : &leaf) = stack;
        if (stack < known + level)
            break;
        if (!sampler->by_function)
            sampler->stacks.at[stack].frame = add_location(sampler, step->location);
    }
    return leaf;
}

static const char *format_trace_fields(Sampler *sampler, const PerfSample *sample)
{
    const TraceFormat *format = sampler->walker.machine->file->events[sample->event].trace_format;
    const bool has_fields = format && cursor_left(&sample->raw);
    const bool has_branches = sampler->detail.branch_lists && cursor_left(&sample->branches);
    if (!has_fields && !has_branches)
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    if (has_fields)
        trace_format_append(format, sample->raw, text);
    else
        branches_append(sample->branches, text);
    return g_string_chunk_insert(sampler->trace_fields, text->str);
}

static void tally(Sampler *sampler, const PerfSample *sample, ProfileEntry key, uint64_t weight)
{
    ProfileEntry entry = key;
    if (sampler->detail.timeline_only)
        entry.stack = PROFILE_ROOT;
    const uint32_t index = INTERN_BY(sampler->entries, &entry, offsetof(ProfileEntry, samples));
    sampler->entries.at[index].samples++;
    sampler->entries.at[index].weight += weight;
    if (!sampler->detail.timeline)
        return;
    const ProfileSample kept = {
        key.event,    key.thread,
        key.stack,    sample->cpu,
        sample->time, weight,
        sample->ip,   key.event == sample->event ? format_trace_fields(sampler, sample) : NULL};
    g_array_append_val(sampler->timeline, kept);
}

static void tally_counters(Sampler *sampler, PerfSample sample, ProfileEntry key, uint64_t position)
{
    const Machine *machine = sampler->walker.machine;
    for (uint64_t id, total; perf_sample_next_counter(machine->file, &sample, &id, &total);) {
        const PerfEvent *event = perf_file_event_by_id(machine->file, id);
        const uint64_t before =
            history_at(&machine->counters, machine_counter_key(machine, &sample, id), position);
        if (!event || total <= before)
            continue;
        key.event = (uint32_t)(event - machine->file->events);
        tally(sampler, &sample, key, total - before);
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

/* Of the stack that the walker holds. */
static ProfileEntry entry_of(Sampler *sampler, const PerfSample *sample, uint64_t time)
{
    const Machine *machine = sampler->walker.machine;
    ProfileThread thread = {machine_thread_name(machine, sample->tid, time), sample->pid,
                            sample->tid};
    if (sampler->detail.thread_names_only && thread.comm)
        thread.pid = thread.tid = -1;
    return (ProfileEntry){.event = sample->event,
                          .thread = INTERN(sampler->threads, &thread),
                          .stack = intern_stack(sampler),
                          .cpu = sampler->detail.cpus ? sample->cpu : -1};
}

static void count_edge(Sampler *sampler, const PerfSample *sample, uint64_t time, uint32_t event,
                       uint64_t count)
{
    ProfileEntry key = entry_of(sampler, sample, time);
    key.event = event;
    const uint32_t index = INTERN_BY(sampler->entries, &key, offsetof(ProfileEntry, samples));
    sampler->entries.at[index].samples += count;
    sampler->entries.at[index].weight += count;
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
    count_edge(sampler, sample, time, is_autofdo ? autofdo_event : sample->event, edge.count);
}

static void add_edges(Sampler *sampler, const PerfSample *sample, uint64_t position, uint64_t time)
{
    const struct perf_event_attr *attr = &sampler->walker.machine->file->events[sample->event].attr;
    if (sampler->detail.edges == EDGES_AUTOFDO) {
        walker_walk_edge(&sampler->walker, sample->pid, time, NULL, sample->ip);
        count_edge(sampler, sample, time, sample->event, 1);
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
    const ProfileEntry key = entry_of(sampler, sample, time);
    if (machine_samples_counters(machine, sample))
        tally_counters(sampler, *sample, key, position);
    else if ((int)sample->event == machine->file->off_cpu_event)
        tally(sampler, sample, key, machine_time_blocked(machine, sample->tid, time));
    else
        tally(sampler, sample, key, sample->period);
}

void sampler_end_batch(Sampler *sampler, uint32_t number)
{
    GArray *batches = sampler->batches;
    const Batch last = batches->len ? g_array_index(batches, Batch, batches->len - 1) : (Batch){0};
    const Batch batch = {number,           sampler,
                         last.entries_end, sampler->entries.count,
                         last.samples_end, sampler->timeline->len};
    g_array_append_val(batches, batch);
}
