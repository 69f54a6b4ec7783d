#include "agent/reader.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/sample.h"
#include "agent/stream.h"
#include "agent/system.h"
#include "agent/trace_ring.h"
#include "proto/memory.h"

enum {
    SEND_INTERVAL_MS = 250,
    SHORTEN_BACKLOG = 1 << 20,
    DROP_BACKLOG = 2 << 20,
    SHORT_STACK_BYTES = 1024,
    HIGHEST_PRIORITY = -20,
};

struct Reader {
    ReaderSetup setup;
    struct perf_event_attr *attrs; /* by event index */
    pthread_t thread;
    int epoll;
    int stop_fd;
    atomic_bool stopping;
    pthread_mutex_t lock; /* for the rings and the stats */
    Ring **rings;
    size_t ring_count;
    WireReaderStats stats;
    Encoder *encoder;
    Stream stream;
    bool is_bulky; /* samples hold more than a call chain */
    Buffer scratch;
    Buffer announcement; /* the AUX record of the fragment of trace in hand */
    uint64_t last_sent_ns;
    uint64_t dropped; /* not yet reported */
    ReaderLoss loss;
};

Reader *reader_new(const ReaderSetup *setup, uint32_t id)
{
    const RecordRequest *request = setup->request;
    Reader *reader = memory_zeroed(1, sizeof *reader);
    reader->setup = *setup;
    reader->attrs = memory_zeroed(request->options.event_count, sizeof *reader->attrs);
    reader->is_bulky = request->options.aux_bytes;
    for (uint32_t i = 0; i < request->options.event_count; i++) {
        const struct perf_event_attr attr = wire_attr_unpack(&request->events[i].attr);
        reader->attrs[request->events[i].index] = attr;
        if (attr.sample_type &
            (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK))
            reader->is_bulky = true;
    }
    reader->epoll = epoll_create1(EPOLL_CLOEXEC);
    reader->stop_fd = eventfd(0, EFD_CLOEXEC);
    epoll_ctl(reader->epoll, EPOLL_CTL_ADD, reader->stop_fd,
              &(struct epoll_event){.events = EPOLLIN});
    pthread_mutex_init(&reader->lock, NULL);
    reader->stats.id = id;
    reader->encoder = encoder_new();
    stream_init(&reader->stream, setup->outbox, id);
    return reader;
}

void reader_free(Reader *reader)
{
    close(reader->epoll);
    close(reader->stop_fd);
    encoder_free(reader->encoder);
    stream_clear(&reader->stream);
    buffer_clear(&reader->scratch);
    buffer_clear(&reader->announcement);
    free(reader->attrs);
    free(reader->rings);
    free(reader);
}

void reader_add_ring(Reader *reader, Ring *ring)
{
    pthread_mutex_lock(&reader->lock);
    ARRAY_PUSH(reader->rings, reader->ring_count) = ring;
    pthread_mutex_unlock(&reader->lock);
    ring_watch(ring, reader->epoll);
}

WireReaderStats reader_stats(Reader *reader)
{
    pthread_mutex_lock(&reader->lock);
    const WireReaderStats stats = reader->stats;
    pthread_mutex_unlock(&reader->lock);
    return stats;
}

static void put_loss(Reader *reader, uint32_t type, uint64_t count)
{
    const RecordTrailer trailer = {.time = clock_now_ns(), .id = RECORDS_FIRST_ID};
    AUTO_BUFFER record = {0};
    records_put_loss(&record, type, count, &trailer);
    encoder_put_record(buffer_cursor(&record), &reader->stream.encoded);
}

static void send_batch(Reader *reader)
{
    if (reader->dropped)
        put_loss(reader, PERF_RECORD_LOST_SAMPLES, reader->dropped);
    reader->dropped = 0;
    /* Mappings go first, so that every prefix of the recording has those of its samples. */
    tracker_flush(reader->setup.tracker);
    reader->stats.bytes += stream_flush(&reader->stream, reader->is_bulky);
    reader->last_sent_ns = clock_now_ns();
}

static void take_sample(Reader *reader, Cursor record, const CodeMaps *maps, size_t backlog)
{
    Cursor start = record;
    cursor_take(&start, offsetof(SampleHead, id));
    const uint32_t index = events_index_of(reader->setup.events, cursor_u64(&start));
    CodecSample sample;
    if (backlog >= DROP_BACKLOG || !sample_parse(record, &reader->attrs[index], &sample)) {
        reader->dropped++;
        return;
    }
    sample.head.id = index + RECORDS_FIRST_ID;
    if (backlog >= SHORTEN_BACKLOG && cursor_left(&sample.stack) > SHORT_STACK_BYTES) {
        sample.stack = cursor_slice(&sample.stack, SHORT_STACK_BYTES);
        reader->loss.shortened_stacks++;
    }
    const StackFilter filter = code_maps_filter(maps, (pid_t)sample.head.pid);
    const bool raw = reader->setup.request->options.flags & RECORD_RAW_STACKS;
    encoder_put_sample(reader->encoder, &sample, raw ? NULL : &filter, &reader->stream.encoded);
}

static void take_other(Reader *reader, uint32_t type, Cursor record, size_t backlog)
{
    if (type == PERF_RECORD_LOST) {
        reader->loss.ring_lost += records_loss(record);
        put_loss(reader, type, records_loss(record));
        return;
    }
    const size_t size = cursor_left(&record);
    if (backlog >= DROP_BACKLOG || size < sizeof(struct perf_event_header) + sizeof(RecordTrailer))
        return;
    Buffer *out = &reader->stream.encoded;
    const uint64_t id =
        events_index_of(reader->setup.events, records_trailer(record).id) + RECORDS_FIRST_ID;
    encoder_put_record(record, out);
    memcpy(out->data + out->size - sizeof id, &id, sizeof id);
}

/* Trace is never dropped here. If the link is slow the AUX area fills, and the kernel says so. */
static void send_trace(Reader *reader, Ring *ring)
{
    Buffer *piece = &reader->scratch;
    for (piece->size = 0; trace_ring_take_piece(ring, piece); piece->size = 0) {
        encoder_put_record(buffer_cursor(piece), &reader->stream.encoded);
        if (reader->stream.encoded.size < STREAM_BATCH)
            continue;
        send_batch(reader);
        outbox_wait_below(reader->setup.outbox, SHORTEN_BACKLOG);
    }
    /* Last, so that a recording that is cut short announces no trace that it lacks. */
    take_other(reader, PERF_RECORD_AUX, buffer_cursor(&reader->announcement), 0);
    reader->announcement.size = 0;
}

/* Returns false when it stopped for a full batch or a fragment of trace, with more to read. */
static bool read_ring(Reader *reader, Ring *ring)
{
    const size_t backlog = outbox_backlog(reader->setup.outbox);
    const CodeMaps *maps = tracker_borrow_maps(reader->setup.tracker);
    Cursor record;
    while (reader->stream.encoded.size < STREAM_BATCH && !ring->trace.unread &&
           ring_next(ring, &reader->scratch, &record)) {
        Cursor header = record;
        const uint32_t type = cursor_u32(&header);
        if (type == PERF_RECORD_SAMPLE)
            take_sample(reader, record, maps, backlog);
        else if (type == PERF_RECORD_AUX && trace_ring_announce(ring, record))
            buffer_put(&reader->announcement, record.at, cursor_left(&record));
        else
            take_other(reader, type, record, backlog);
    }
    tracker_release_maps(reader->setup.tracker);
    return reader->stream.encoded.size < STREAM_BATCH && !ring->trace.unread;
}

/* Notes how far each ring is filled. True if one is past the mark at which the kernel wakes us. */
static bool look_at_rings(Reader *reader)
{
    bool filling = false;
    for (size_t i = 0; i < reader->ring_count; i++)
        filling |= ring_look(reader->rings[i]) >= reader->rings[i]->size / 4;
    return filling;
}

static bool drain(Reader *reader)
{
    pthread_mutex_lock(&reader->lock);
    /* In this order, the tracker knows every mapping that came before the samples in view. */
    look_at_rings(reader);
    tracker_drain(reader->setup.tracker);
    for (size_t i = 0; i < reader->ring_count; i++) {
        while (!read_ring(reader, reader->rings[i])) {
            if (reader->rings[i]->trace.unread)
                send_trace(reader, reader->rings[i]);
            else
                send_batch(reader);
        }
    }
    if (clock_now_ns() - reader->last_sent_ns >= SEND_INTERVAL_MS * NS_PER_MS)
        send_batch(reader);
    const bool again = look_at_rings(reader);
    *(again ? &reader->stats.skipped_polls : &reader->stats.polls) += 1;
    pthread_mutex_unlock(&reader->lock);
    return again;
}

static void *run(void *argument)
{
    Reader *reader = argument;
    /* On Linux this concerns one thread. Where it is not allowed, the rings must absorb delays. */
    setpriority(PRIO_PROCESS, 0, HIGHEST_PRIORITY);
    while (!reader->stopping)
        if (!drain(reader))
            ring_wait(reader->epoll, SEND_INTERVAL_MS);
    drain(reader);
    return NULL;
}

void reader_start(Reader *reader)
{
    reader->last_sent_ns = clock_now_ns();
    reader->thread = thread_start(run, reader);
}

ReaderLoss reader_finish(Reader *reader)
{
    reader->stopping = true;
    eventfd_write(reader->stop_fd, 1);
    pthread_join(reader->thread, NULL);
    send_batch(reader);
    return reader->loss;
}

void reader_send_ring_loss(Reader *reader, uint64_t count)
{
    put_loss(reader, PERF_RECORD_LOST, count);
    send_batch(reader);
}
