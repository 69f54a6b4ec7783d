#include "host/capture/window.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host/perfdata/format.h"
#include "host/profile/intern.h"
#include "proto/records.h"

/* A process's last samples may come this long after its exit, from another CPU's ring. */
static const uint64_t LATE_RING_NS = 2000000000;

typedef struct {
    GByteArray *samples; /* with the records of their loss */
    uint64_t first_time; /* of a sample, or UINT64_MAX */
} Step;

struct Window {
    int source;
    off_t taken; /* how much of it */
    GByteArray *heading;
    GByteArray *history; /* of processes and mappings */
    GQueue steps;
    unsigned step_limit;
    FILE *copy;
    char *copy_path;
};

/* How PERF_RECORD_FORK and EXIT start. COMM and MMAP2 have no parent, and the tid in its place. */
typedef struct {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid;
} TaskRecord;

typedef struct {
    uint32_t tid, pid;
    bool has_ended;
    uint64_t time; /* of its latest record */
} Task;

static bool fail(GError **error)
{
    return FAIL(error, STATUS_FAILED, "cannot keep the samples in %s: %s; set TMPDIR",
                g_get_tmp_dir(), g_strerror(errno));
}

static void step_free(void *step)
{
    g_byte_array_unref(((Step *)step)->samples);
    g_free(step);
}

static bool take(Window *window, GByteArray *bytes, off_t end)
{
    g_byte_array_set_size(bytes, (guint)MIN(end - window->taken, INT32_MAX));
    const bool is_read =
        pread(window->source, bytes->data, bytes->len, window->taken) == bytes->len;
    window->taken += bytes->len;
    return is_read;
}

Window *window_new(const char *path, unsigned steps, GError **error)
{
    g_autoptr(Window) window = g_new0(Window, 1);
    window->source = open(path, O_RDWR | O_CLOEXEC);
    window->heading = g_byte_array_new();
    window->history = g_byte_array_new();
    window->step_limit = steps;
    window->copy = fdopen(memfd_create("window", MFD_CLOEXEC), "w");
    PerfFileHeader header;
    if (!window->copy || pread(window->source, &header, sizeof header, 0) != sizeof header ||
        !take(window, window->heading, (off_t)header.data.offset)) {
        fail(error);
        return NULL;
    }
    window->copy_path = g_strdup_printf("/proc/self/fd/%d", fileno(window->copy));
    return g_steal_pointer(&window);
}

void window_free(Window *window)
{
    if (window->source >= 0)
        close(window->source);
    if (window->copy)
        fclose(window->copy);
    window_forget_samples(window);
    g_byte_array_unref(window->heading);
    g_byte_array_unref(window->history);
    g_free(window->copy_path);
    g_free(window);
}

void window_forget_samples(Window *window)
{
    g_queue_clear_full(&window->steps, step_free);
}

const char *window_path(const Window *window)
{
    return window->copy_path;
}

/* `*head` gets as much as the record has. */
static bool next_record(Cursor *records, Cursor *record, TaskRecord *head)
{
    *head = (TaskRecord){0};
    if (cursor_left(records) < sizeof head->header)
        return false;
    memcpy(head, records->at, MIN(cursor_left(records), sizeof *head));
    *record = cursor_slice(records, head->header.size);
    return !records->failed && head->header.size >= sizeof head->header;
}

static bool is_about_process(const TaskRecord *head)
{
    const uint32_t type = head->header.type;
    return type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT || type == PERF_RECORD_COMM ||
           type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2;
}

static void append(GByteArray *bytes, Cursor record)
{
    g_byte_array_append(bytes, record.at, (guint)cursor_left(&record));
}

static void add_step(Window *window, Cursor records)
{
    Step *step = g_new(Step, 1);
    *step = (Step){g_byte_array_new(), UINT64_MAX};
    Cursor record;
    for (TaskRecord head; next_record(&records, &record, &head);) {
        const bool lasts = is_about_process(&head) || head.header.type == PERF_RECORD_KSYMBOL;
        append(lasts ? window->history : step->samples, record);
        SampleHead sample;
        cursor_read(&record, &sample, sizeof sample);
        if (head.header.type == PERF_RECORD_SAMPLE && !record.failed)
            step->first_time = MIN(step->first_time, sample.time);
    }
    g_queue_push_tail(&window->steps, step);
    if (window->steps.length > window->step_limit)
        step_free(g_queue_pop_head(&window->steps));
}

/* The ids of processes that had a thread at `time` or later. */
static GHashTable *processes_since(Cursor history, uint64_t time)
{
    INTERN_TABLE(Task) tasks = {0};
    Cursor record;
    for (TaskRecord head; next_record(&history, &record, &head);) {
        if (!is_about_process(&head))
            continue;
        const bool has_ended = head.header.type == PERF_RECORD_EXIT;
        const bool has_parent = has_ended || head.header.type == PERF_RECORD_FORK;
        const Task task = {has_parent ? head.tid : head.parent_pid, head.pid, has_ended,
                           records_trailer(record).time};
        const uint32_t index = INTERN_BY(tasks, &task, offsetof(Task, has_ended));
        if (task.time >= tasks.at[index].time)
            tasks.at[index] = task;
    }
    GHashTable *pids = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < tasks.count; i++)
        if (!tasks.at[i].has_ended || tasks.at[i].time >= time)
            g_hash_table_add(pids, GUINT_TO_POINTER(tasks.at[i].pid));
    intern_clear(&tasks.base);
    return pids;
}

/* A child has its parent's mappings. Returns whether it added any. */
static bool add_parents(Cursor history, GHashTable *pids)
{
    bool added = false;
    Cursor record;
    for (TaskRecord head; next_record(&history, &record, &head);)
        if (head.header.type == PERF_RECORD_FORK &&
            g_hash_table_contains(pids, GUINT_TO_POINTER(head.pid)))
            added |= g_hash_table_add(pids, GUINT_TO_POINTER(head.parent_pid));
    return added;
}

static void prune_history(Window *window)
{
    uint64_t first_time = UINT64_MAX;
    for (const GList *step = window->steps.head; step; step = step->next)
        first_time = MIN(first_time, ((const Step *)step->data)->first_time);
    if (first_time == UINT64_MAX)
        return;
    g_autoptr(GByteArray) all = window->history;
    Cursor history = cursor_over(all->data, all->len);
    g_autoptr(GHashTable) pids =
        processes_since(history, first_time - MIN(first_time, LATE_RING_NS));
    while (add_parents(history, pids))
        continue;
    window->history = g_byte_array_new();
    Cursor record;
    for (TaskRecord head; next_record(&history, &record, &head);)
        if (!is_about_process(&head) || g_hash_table_contains(pids, GUINT_TO_POINTER(head.pid)))
            append(window->history, record);
}

static bool put(FILE *file, const GByteArray *bytes)
{
    return !bytes->len || fwrite(bytes->data, bytes->len, 1, file) == 1;
}

static bool write_copy(Window *window)
{
    rewind(window->copy);
    bool written = put(window->copy, window->heading) && put(window->copy, window->history);
    for (const GList *step = window->steps.head; step; step = step->next)
        written = written && put(window->copy, ((const Step *)step->data)->samples);
    return written && fflush(window->copy) == 0 &&
           ftruncate(fileno(window->copy), ftello(window->copy)) == 0;
}

bool window_advance(Window *window, GError **error)
{
    g_autoptr(GByteArray) fresh = g_byte_array_new();
    if (!take(window, fresh, lseek(window->source, 0, SEEK_END)))
        return fail(error);
    fallocate(window->source, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, window->taken);
    add_step(window, cursor_over(fresh->data, fresh->len));
    prune_history(window);
    return write_copy(window) || fail(error);
}
