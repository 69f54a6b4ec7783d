#include "agent/tracker.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "agent/segments.h"
#include "agent/stream.h"
#include "agent/system.h"
#include "proto/memory.h"

typedef struct {
    uint64_t time;
    size_t offset, size; /* in Tracker.gathered */
} Gathered;

struct Tracker {
    Agent *agent;
    bool for_unwinding;
    int epoll;
    pthread_mutex_t lock; /* for everything but the maps */
    Ring **rings;
    size_t ring_count;
    Stream stream;
    Buffer gathered, scratch;
    Gathered *order;
    size_t order_count;
    bool attaching;
    IntMap forked;
    uint64_t lost_records;
    pthread_rwlock_t maps_lock;
    CodeMaps maps;
};

Tracker *tracker_new(Agent *agent, bool for_unwinding)
{
    Tracker *tracker = memory_zeroed(1, sizeof *tracker);
    tracker->agent = agent;
    tracker->for_unwinding = for_unwinding;
    tracker->epoll = epoll_create1(EPOLL_CLOEXEC);
    tracker->attaching = true;
    tracker->maps.pointer_mask = agent->pointer_mask;
    pthread_mutex_init(&tracker->lock, NULL);
    pthread_rwlock_init(&tracker->maps_lock, NULL);
    stream_init(&tracker->stream, agent->outbox, 0);
    return tracker;
}

void tracker_free(Tracker *tracker)
{
    close(tracker->epoll);
    stream_clear(&tracker->stream);
    buffer_clear(&tracker->gathered);
    buffer_clear(&tracker->scratch);
    intmap_clear(&tracker->forked);
    code_maps_clear(&tracker->maps);
    free(tracker->order);
    free(tracker->rings);
    free(tracker);
}

void tracker_add_ring(Tracker *tracker, Ring *ring)
{
    pthread_mutex_lock(&tracker->lock);
    ARRAY_PUSH(tracker->rings, tracker->ring_count) = ring;
    pthread_mutex_unlock(&tracker->lock);
    ring_watch(ring, tracker->epoll);
}

int tracker_wakeup_fd(const Tracker *tracker)
{
    return tracker->epoll;
}

static void emit(Tracker *tracker, Cursor record)
{
    encoder_put_record(record, &tracker->stream.encoded);
    if (tracker->stream.encoded.size >= STREAM_BATCH)
        stream_flush(&tracker->stream, true);
}

static void emit_mapping_record(Tracker *tracker, const RecordMapping *mapping,
                                const RecordTrailer *trailer)
{
    tracker->scratch.size = 0;
    records_put_mapping(&tracker->scratch, mapping, trailer);
    emit(tracker, buffer_cursor(&tracker->scratch));
}

static void emit_data_mappings(Tracker *tracker, const RecordMapping *code,
                               const RecordTrailer *trailer)
{
    RecordMapping data[MAX_DATA_SEGMENTS];
    const int fd = binaries_held_fd(tracker->agent->binaries, &code->identity);
    const size_t count = fd < 0 ? 0 : segments_beside(fd, code, data);
    for (size_t i = 0; i < count; i++)
        emit_mapping_record(tracker, &data[i], trailer);
}

static void emit_mapping(Tracker *tracker, MappedFile file, const RecordTrailer *trailer)
{
    static const char deleted[] = " (deleted)";
    Path path = path_format("%s", file.mapping.path);
    const size_t length = strlen(path.text);
    if (length > strlen(deleted) && strcmp(path.text + length - strlen(deleted), deleted) == 0)
        path.text[length - strlen(deleted)] = '\0';
    RecordMapping *mapping = &file.mapping;
    mapping->path = path.text;
    mapping->identity = binaries_identify(tracker->agent->binaries, &file);
    jit_files_note(tracker->agent->jit_files, &file);
    code_maps_add(&tracker->maps, file.pid, mapping->start, mapping->start + mapping->length);
    if (tracker->for_unwinding && mapping->path[0] == '/')
        emit_data_mappings(tracker, mapping, trailer);
    emit_mapping_record(tracker, mapping, trailer);
}

static void handle_mapping(Tracker *tracker, uint16_t misc, Cursor body,
                           const RecordTrailer *trailer)
{
    MappedFile file = {.pid = (pid_t)cursor_u32(&body), .time = trailer->time};
    RecordMapping *mapping = &file.mapping;
    cursor_u32(&body);
    mapping->misc = misc;
    mapping->start = cursor_u64(&body);
    mapping->length = cursor_u64(&body);
    mapping->pgoff = cursor_u64(&body);
    Cursor identity = cursor_slice(&body, IDENTITY_MMAP2_SIZE);
    mapping->prot = cursor_u32(&body);
    mapping->flags = cursor_u32(&body);
    mapping->path = cursor_string(&body);
    if (body.failed)
        return;
    /* Some kernels leave the build id flag on from another recorder's copy of the record. */
    const bool has_build_id = identity.at[0] <= IDENTITY_MAX_SIZE && !identity.at[1] &&
                              (misc & PERF_RECORD_MISC_MMAP_BUILD_ID);
    if (has_build_id)
        mapping->identity = identity_read_mmap2(misc, identity.at);
    if (!mapping->identity.kind) {
        file.device = cursor_u64(&identity);
        file.inode = cursor_u64(&identity);
    }
    emit_mapping(tracker, file, trailer);
}

static void handle_task(Tracker *tracker, uint32_t type, Cursor body, uint64_t time)
{
    const pid_t pid = (pid_t)cursor_u32(&body);
    const pid_t parent = (pid_t)cursor_u32(&body);
    const pid_t tid = (pid_t)cursor_u32(&body);
    if (type == PERF_RECORD_FORK && tracker->attaching)
        intmap_put(&tracker->forked, (uint64_t)tid, 1);
    if (type == PERF_RECORD_FORK && pid != parent)
        code_maps_fork(&tracker->maps, parent, pid);
    if (type == PERF_RECORD_EXIT && pid == tid)
        code_maps_exit(&tracker->maps, pid, time);
}

static void handle_record(Tracker *tracker, uint8_t *bytes, size_t size)
{
    const Cursor record = cursor_over(bytes, size);
    RecordTrailer trailer = records_trailer(record);
    trailer.id = RECORDS_FIRST_ID;
    memcpy(bytes + size - sizeof trailer, &trailer, sizeof trailer);
    Cursor body = record;
    struct perf_event_header header;
    cursor_read(&body, &header, sizeof header);
    if (header.type == PERF_RECORD_MMAP2) {
        handle_mapping(tracker, header.misc, body, &trailer);
    } else if (header.type == PERF_RECORD_LOST) {
        tracker->lost_records += records_loss(record);
    } else {
        if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT)
            handle_task(tracker, header.type, body, trailer.time);
        emit(tracker, record);
    }
}

static bool gather_once(Tracker *tracker)
{
    const size_t before = tracker->order_count;
    for (size_t i = 0; i < tracker->ring_count; i++) {
        ring_look(tracker->rings[i]);
        for (Cursor record; ring_next(tracker->rings[i], &tracker->scratch, &record);) {
            const size_t size = cursor_left(&record);
            if (size < sizeof(struct perf_event_header) + sizeof(RecordTrailer))
                continue;
            ARRAY_PUSH(tracker->order, tracker->order_count) =
                (Gathered){records_trailer(record).time, tracker->gathered.size, size};
            buffer_put(&tracker->gathered, record.at, size);
        }
    }
    return tracker->order_count > before;
}

static int compare_gathered(const void *left, const void *right)
{
    const Gathered *a = left;
    const Gathered *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a->offset < b->offset ? -1 : 1;
}

void tracker_drain(Tracker *tracker)
{
    enum {
        MAX_PASSES = 8
    };
    pthread_mutex_lock(&tracker->lock);
    /* A fork must follow its parent's mappings, which may be on another CPU's ring. Once a whole
     * pass finds nothing, nothing earlier than what we hold is still to come. */
    for (unsigned pass = 0; pass < MAX_PASSES && gather_once(tracker); pass++)
        continue;
    if (tracker->order_count) {
        qsort(tracker->order, tracker->order_count, sizeof *tracker->order, compare_gathered);
        pthread_rwlock_wrlock(&tracker->maps_lock);
        for (const Gathered *next = tracker->order; next < tracker->order + tracker->order_count;
             next++)
            handle_record(tracker, tracker->gathered.data + next->offset, next->size);
        pthread_rwlock_unlock(&tracker->maps_lock);
        tracker->order_count = tracker->gathered.size = 0;
    }
    pthread_mutex_unlock(&tracker->lock);
}

void tracker_flush(Tracker *tracker)
{
    pthread_mutex_lock(&tracker->lock);
    stream_flush(&tracker->stream, true);
    pthread_mutex_unlock(&tracker->lock);
}

static RecordTrailer trailer_at(pid_t pid, pid_t tid, uint64_t time)
{
    return (RecordTrailer){
        .pid = (uint32_t)pid, .tid = (uint32_t)tid, .time = time, .id = RECORDS_FIRST_ID};
}

static void emit_name(Tracker *tracker, const char *name, RecordTrailer trailer)
{
    pthread_mutex_lock(&tracker->lock);
    tracker->scratch.size = 0;
    records_put_comm(&tracker->scratch, name, trailer.time && trailer.pid == trailer.tid, &trailer);
    emit(tracker, buffer_cursor(&tracker->scratch));
    pthread_mutex_unlock(&tracker->lock);
}

void tracker_name_thread(Tracker *tracker, pid_t pid, pid_t tid, const char *name)
{
    emit_name(tracker, name, trailer_at(pid, tid, 0));
}

void tracker_note_pause(Tracker *tracker)
{
    const RecordTrailer trailer =
        trailer_at(RECORDS_EVERY_THREAD, RECORDS_EVERY_THREAD, clock_now_ns());
    pthread_mutex_lock(&tracker->lock);
    tracker->scratch.size = 0;
    records_put_switch_in(&tracker->scratch, &trailer);
    emit(tracker, buffer_cursor(&tracker->scratch));
    pthread_mutex_unlock(&tracker->lock);
}

void tracker_describe_process(Tracker *tracker, pid_t pid, uint64_t time)
{
    AUTO_BUFFER text = {0};
    AUTO_PIDS threads = proc_threads(pid);
    for (size_t i = 0; i < threads.count; i++)
        if (file_read_line(path_format("/proc/%d/task/%d/comm", pid, threads.ids[i]).text, &text))
            emit_name(tracker, buffer_text(&text), trailer_at(pid, threads.ids[i], time));

    /* The main thread has no maps once it has exited, but the others do. */
    text.size = 0;
    for (size_t i = 0; i < threads.count && !text.size; i++)
        file_read(path_format("/proc/%d/maps", threads.ids[i]).text, &text);
    const RecordTrailer trailer = trailer_at(pid, pid, time);
    MappedFile file = {.pid = pid};
    pthread_mutex_lock(&tracker->lock);
    pthread_rwlock_wrlock(&tracker->maps_lock);
    for (char *rest = buffer_text(&text); proc_next_code_mapping(&rest, &file);)
        emit_mapping(tracker, file, &trailer);
    pthread_rwlock_unlock(&tracker->maps_lock);
    pthread_mutex_unlock(&tracker->lock);
}

bool tracker_saw_fork(Tracker *tracker, pid_t tid)
{
    return intmap_get(&tracker->forked, (uint64_t)tid) != 0;
}

void tracker_end_attaching(Tracker *tracker)
{
    tracker->attaching = false;
    intmap_clear(&tracker->forked);
}

const CodeMaps *tracker_borrow_maps(Tracker *tracker)
{
    pthread_rwlock_rdlock(&tracker->maps_lock);
    return &tracker->maps;
}

void tracker_release_maps(Tracker *tracker)
{
    pthread_rwlock_unlock(&tracker->maps_lock);
}

uint64_t tracker_lost_records(Tracker *tracker)
{
    pthread_mutex_lock(&tracker->lock);
    const uint64_t lost = tracker->lost_records;
    pthread_mutex_unlock(&tracker->lock);
    return lost;
}

Pids tracker_processes(Tracker *tracker)
{
    Pids pids = {0};
    const IntMap *known = &tracker_borrow_maps(tracker)->by_pid;
    for (size_t i = 0; i < known->capacity; i++)
        if (known->slots[i].value)
            ARRAY_PUSH(pids.ids, pids.count) = (pid_t)known->slots[i].key;
    tracker_release_maps(tracker);
    return pids;
}
