#include "host/analyze/machine.h"

#include <sys/mman.h>

#include "host/perfdata/blocks.h"
#include "host/perfdata/scan.h"
#include "proto/memory.h"
#include "proto/records.h"

enum {
    STRING_CHUNK_SIZE = 1 << 16,
    THREAD_ENDED = 1, /* in Machine.wakes */
};

typedef enum {
    CHANGE_NAME,
    CHANGE_EXEC,
    CHANGE_FORK,
    CHANGE_EXISTING_TASK, /* a fork record that perf made up for a task that was already running */
    CHANGE_USER_MAP,
    CHANGE_KERNEL_MAP,
    CHANGE_KERNEL_SYMBOL,
    CHANGE_KERNEL_SYMBOL_GONE,
} ChangeKind;

/* A record, kept until all can be applied in order of time. */
typedef struct {
    uint64_t time;
    ChangeKind kind;
    int32_t parent_pid, parent_tid;
    PerfMmap what; /* a name is its path */
} Change;

typedef struct {
    uint64_t time;
    int32_t tid;
    bool ended;
} Wake;

typedef struct {
    Machine *machine;
    GArray *changes;
    GArray *wakes; /* NULL unless the recording is off-CPU */
    bool wakes_on_samples;
    uint64_t last_sample_time;
} Scan;

static void add_wake(Scan *scan, int32_t tid, uint64_t time, bool ended)
{
    const Wake wake = {time, tid, ended};
    if (scan->wakes)
        g_array_append_val(scan->wakes, wake);
}

uint64_t machine_counter_key(const Machine *machine, const PerfSample *sample, uint64_t id)
{
    /* Threads that inherit a counter share its id, but not its total. */
    const bool per_thread = machine->file->events[sample->event].attr.inherit;
    return per_thread ? id ^ machine_key(sample->tid) << 32 : id;
}

static void span_time(Machine *machine, uint64_t time)
{
    if (!machine->last_time || time < machine->first_time)
        machine->first_time = time;
    machine->last_time = MAX(machine->last_time, time);
}

static void scan_sample(Scan *scan, const PerfRecord *record)
{
    Machine *machine = scan->machine;
    PerfSample sample;
    if (!perf_sample_parse_head(machine->file, record, &sample))
        return;
    scan->last_sample_time = sample.time;
    span_time(machine, sample.time);
    uint64_t *earliest = &machine->earliest_from[machine->block_count - 1];
    *earliest = MIN(*earliest, sample.time);
    if (scan->wakes_on_samples)
        add_wake(scan, sample.tid, sample.time, false);
    if (!machine_samples_counters(machine, &sample) ||
        !perf_sample_parse(machine->file, record, &sample))
        return;
    for (uint64_t id, total; perf_sample_next_counter(machine->file, &sample, &id, &total);)
        history_put(&machine->counters, machine_counter_key(machine, &sample, id),
                    record->position + 1, total);
}

static bool parse_task(const PerfRecord *record, Change *change)
{
    Cursor body = record->body;
    change->kind = record->misc & PERF_RECORD_MISC_FORK_EXEC ? CHANGE_EXISTING_TASK : CHANGE_FORK;
    change->what.pid = (int32_t)cursor_u32(&body);
    change->parent_pid = (int32_t)cursor_u32(&body);
    change->what.tid = (int32_t)cursor_u32(&body);
    change->parent_tid = (int32_t)cursor_u32(&body);
    return !body.failed;
}

static bool parse_name(const PerfRecord *record, Change *change)
{
    Cursor body = record->body;
    change->kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? CHANGE_EXEC : CHANGE_NAME;
    change->what.pid = (int32_t)cursor_u32(&body);
    change->what.tid = (int32_t)cursor_u32(&body);
    change->what.path = cursor_string(&body);
    return !body.failed;
}

static bool parse_map(const PerfRecord *record, Change *change)
{
    const unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    change->kind = mode == PERF_RECORD_MISC_KERNEL ? CHANGE_KERNEL_MAP : CHANGE_USER_MAP;
    return perf_mmap_parse(record, &change->what) && mode != PERF_RECORD_MISC_GUEST_KERNEL &&
           mode != PERF_RECORD_MISC_GUEST_USER;
}

static bool parse_kernel_symbol(const PerfRecord *record, Change *change)
{
    Cursor body = record->body;
    change->what.start = cursor_u64(&body);
    change->what.length = cursor_u32(&body);
    change->what.protection = PROT_EXEC;
    cursor_u16(&body); /* type */
    const bool is_gone = cursor_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    change->kind = is_gone ? CHANGE_KERNEL_SYMBOL_GONE : CHANGE_KERNEL_SYMBOL;
    change->what.path = cursor_string(&body);
    return !body.failed;
}

static bool has_times(const PerfFile *file)
{
    for (uint32_t i = 0; i < file->event_count; i++)
        if (!(file->events[i].attr.sample_type & PERF_SAMPLE_TIME))
            return false;
    return true;
}

static uint64_t time_of(Scan *scan, const PerfRecord *record, const PerfTrailer *trailer)
{
    Machine *machine = scan->machine;
    if (!machine->has_times)
        return record->position;
    if (!trailer->has_time)
        return scan->last_sample_time + (scan->last_sample_time != 0);
    if (trailer->time == UINT64_MAX)
        return 0;
    machine->end_time = MAX(machine->end_time, trailer->time);
    return trailer->time;
}

static void scan_change(Scan *scan, const PerfRecord *record)
{
    const PerfTrailer trailer = perf_trailer_parse(scan->machine->file, record);
    Change change = {.time = time_of(scan, record, &trailer)};
    bool is_change = false;
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        is_change = parse_map(record, &change);
        break;
    case PERF_RECORD_COMM:
        is_change = parse_name(record, &change);
        break;
    case PERF_RECORD_KSYMBOL:
        is_change = parse_kernel_symbol(record, &change);
        break;
    case PERF_RECORD_FORK:
        is_change = parse_task(record, &change);
        break;
    case PERF_RECORD_EXIT:
        /* Its name and mappings stay until its id is reused, for the samples of its last moments.
         */
        if (parse_task(record, &change))
            add_wake(scan, change.what.tid, change.time, true);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
            add_wake(scan, trailer.tid, change.time, false);
        break;
    default:
        break;
    }
    if (!is_change)
        return;
    if (change.what.path)
        change.what.path = g_string_chunk_insert_const(scan->machine->strings, change.what.path);
    g_array_append_val(scan->changes, change);
}

static void scan_record(void *context, const PerfRecord *record)
{
    Scan *scan = context;
    Machine *machine = scan->machine;
    while (machine->block_count <= block_index_of(record))
        ARRAY_PUSH(machine->earliest_from, machine->block_count) = UINT64_MAX;
    if (record->type != PERF_RECORD_SAMPLE)
        trace_index_add(&machine->trace, machine->file, record);
    if (record->type == PERF_RECORD_SAMPLE)
        scan_sample(scan, record);
    else if (record->type < RECORD_ATTR)
        scan_change(scan, record);
    else if (record->type == RECORD_ATTR && machine->file->event_count)
        machine->has_times &=
            (machine->file->events[machine->file->event_count - 1].attr.sample_type &
             PERF_SAMPLE_TIME) != 0;
}

static void set_name(Machine *machine, int32_t tid, uint64_t time, const char *name)
{
    history_put(&machine->names, machine_key(tid), time, (uintptr_t)name);
}

static void set_space(Machine *machine, int32_t pid, uint64_t time, ProcessSpace space)
{
    history_put(&machine->processes, machine_key(pid), time,
                (uint64_t)space.before_exec << 32 | space.now);
}

static void add_mapping(Machine *machine, int32_t pid, uint64_t time, Mapping mapping)
{
    if (mapping.start >= mapping.end)
        return;
    ProcessSpace space = machine_space(machine, pid, time);
    /* exec maps the vdso last, so whatever follows is the new program's doing. */
    if (space.before_exec && intmap_get(&machine->vdso_spaces, space.now))
        space.before_exec = SPACE_EMPTY;
    space.now = spaces_map(&machine->spaces, space.now, mapping);
    const Code *code = catalog_code(machine->catalog, mapping.code);
    if (space.before_exec && binary_key(code->binary)->kind == BINARY_VDSO)
        intmap_put(&machine->vdso_spaces, space.now, true);
    set_space(machine, pid, time, space);
}

static void apply_fork(Machine *machine, const Change *change)
{
    const PerfMmap *child = &change->what;
    set_name(machine, child->tid, change->time,
             machine_thread_name(machine, change->parent_tid, change->time));
    if (child->pid == change->parent_pid || child->pid != child->tid)
        return;
    spaces_freeze(&machine->spaces);
    const Space inherited = change->kind == CHANGE_FORK
                                ? machine_space(machine, change->parent_pid, change->time).now
                                : SPACE_EMPTY;
    set_space(machine, child->pid, change->time, (ProcessSpace){inherited, SPACE_EMPTY});
}

static void apply(Machine *machine, const Change *change)
{
    const PerfMmap *what = &change->what;
    const uint64_t time = change->time;
    switch (change->kind) {
    case CHANGE_EXEC:
        set_space(machine, what->pid, time,
                  (ProcessSpace){SPACE_EMPTY, machine_space(machine, what->pid, time).now});
        set_name(machine, what->tid, time, what->path);
        break;
    case CHANGE_NAME:
        set_name(machine, what->tid, time, what->path);
        break;
    case CHANGE_FORK:
    case CHANGE_EXISTING_TASK:
        apply_fork(machine, change);
        break;
    case CHANGE_USER_MAP:
        add_mapping(machine, what->pid, time, catalog_add_mmap(machine->catalog, what, false));
        break;
    case CHANGE_KERNEL_MAP:
        add_mapping(machine, MACHINE_KERNEL_PID, time,
                    catalog_add_mmap(machine->catalog, what, true));
        break;
    case CHANGE_KERNEL_SYMBOL:
        add_mapping(machine, MACHINE_KERNEL_PID, time,
                    catalog_add_kernel_symbol(machine->catalog, what));
        break;
    case CHANGE_KERNEL_SYMBOL_GONE:
        add_mapping(
            machine, MACHINE_KERNEL_PID, time,
            (Mapping){what->start, what->start + what->length, .code = CODE_UNKNOWN_KERNEL});
        break;
    }
}

/* For arrays of structures that start with their time. GLib's sort is stable. */
static int compare_times(const void *a, const void *b)
{
    const uint64_t first = *(const uint64_t *)a;
    const uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static void replay(Machine *machine, const Scan *scan)
{
    set_name(machine, 0, 0, g_string_chunk_insert_const(machine->strings, "swapper"));
    g_array_sort(scan->changes, compare_times);
    for (guint i = 0; i < scan->changes->len; i++) {
        const Change *change = &g_array_index(scan->changes, Change, i);
        if (i && change->time != change[-1].time)
            spaces_freeze(&machine->spaces);
        apply(machine, change);
    }
    if (!scan->wakes)
        return;
    g_array_sort(scan->wakes, compare_times);
    for (guint i = 0; i < scan->wakes->len; i++) {
        const Wake *wake = &g_array_index(scan->wakes, Wake, i);
        history_put(&machine->wakes, machine_key(wake->tid), wake->time,
                    wake->ended ? THREAD_ENDED : 0);
    }
}

static bool records_switches(const PerfFile *file)
{
    for (uint32_t i = 0; i < file->event_count; i++)
        if (file->events[i].attr.context_switch)
            return true;
    return false;
}

Machine *machine_scan(PerfFile *file, const SymbolPaths *paths, GError **error)
{
    Machine *machine = g_new0(Machine, 1);
    machine->file = file;
    machine->strings = g_string_chunk_new(STRING_CHUNK_SIZE);
    machine->has_times = has_times(file);
    machine->was_given_vmlinux = paths->vmlinux;
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(Change));
    g_autoptr(GArray) wakes =
        file->off_cpu_event < 0 ? NULL : g_array_new(FALSE, FALSE, sizeof(Wake));
    /* Early simpleperf has no switch records: a thread's next sample shows that it ran again. */
    Scan scan = {machine, changes, wakes,
                 .wakes_on_samples = file->tool == TOOL_SIMPLEPERF && !records_switches(file)};
    const bool scanned = perf_file_scan(file, SAMPLES_SKIMMED, scan_record, &scan, error);
    for (uint32_t i = machine->block_count; i > 1; i--)
        machine->earliest_from[i - 2] =
            MIN(machine->earliest_from[i - 2], machine->earliest_from[i - 1]);
    trace_index_finish(&machine->trace);
    for (size_t i = 0; machine->trace.unit_count && i < machine->trace.fragment_count; i++)
        span_time(machine, machine->trace.fragments[i].time);
    machine->end_time = MAX(machine->end_time, machine->last_time);
    machine->catalog = scanned ? catalog_new(file, paths, error) : NULL;
    if (!machine->catalog) {
        machine_free(machine);
        return NULL;
    }
    replay(machine, &scan);
    return machine;
}

void machine_free(Machine *machine)
{
    g_clear_pointer(&machine->catalog, catalog_free);
    spaces_clear(&machine->spaces);
    intmap_clear(&machine->vdso_spaces);
    trace_index_clear(&machine->trace);
    history_clear(&machine->names);
    history_clear(&machine->processes);
    history_clear(&machine->wakes);
    history_clear(&machine->counters);
    free(machine->earliest_from);
    g_string_chunk_free(machine->strings);
    g_free(machine);
}

uint64_t machine_time_blocked(const Machine *machine, int32_t tid, uint64_t time)
{
    if (history_at(&machine->wakes, machine_key(tid), time) == THREAD_ENDED)
        return 0;
    const Version *wake = history_after(&machine->wakes, machine_key(tid), time);
    const Version *pause = history_after(&machine->wakes, machine_key(RECORDS_EVERY_THREAD), time);
    const uint64_t end = pause ? pause->time : MAX(machine->end_time, time);
    return (wake ? MIN(wake->time, end) : end) - time;
}
