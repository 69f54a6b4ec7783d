#include "agent/trace_ring.h"

#include <sys/mman.h>
#include <unistd.h>

#include "proto/messages.h"

enum {
    PIECE_SIZE = 32 << 10
};

bool trace_ring_map(Ring *ring, size_t size, AuxtraceBody owner)
{
    const size_t offset = (size_t)getpagesize() + ring->size;
    ring->control->aux_offset = offset;
    ring->control->aux_size = size;
    /* Writable, so that the kernel stops at what is unread instead of overwriting it. */
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, (off_t)offset);
    if (start == MAP_FAILED)
        return false;
    ring->trace = (TraceArea){.data = start, .size = size, .fragment = owner};
    return true;
}

bool trace_ring_announce(Ring *ring, Cursor record)
{
    TraceArea *trace = &ring->trace;
    cursor_take(&record, sizeof(struct perf_event_header));
    trace->fragment.offset = cursor_u64(&record);
    trace->fragment.size = cursor_u64(&record);
    trace->unread = trace->fragment.size <= trace->size ? (size_t)trace->fragment.size : 0;
    return trace->unread;
}

bool trace_ring_take_piece(Ring *ring, Buffer *record)
{
    TraceArea *trace = &ring->trace;
    if (!trace->unread)
        return false;
    const uint64_t tail = trace->fragment.offset + trace->fragment.size - trace->unread;
    const size_t at = (size_t)tail & (trace->size - 1);
    size_t size = trace->unread < PIECE_SIZE ? trace->unread : PIECE_SIZE;
    size = size < trace->size - at ? size : trace->size - at;
    const size_t padding = -size & 7;
    const struct perf_event_header header = {
        WIRE_TRACE_PIECE, (uint16_t)padding,
        (uint16_t)(sizeof header + sizeof trace->fragment + size + padding)};
    buffer_put(record, &header, sizeof header);
    buffer_put(record, &trace->fragment, sizeof trace->fragment);
    buffer_put(record, trace->data + at, size);
    buffer_zeros(record, padding);
    trace->unread -= size;
    __atomic_store_n(&ring->control->aux_tail, tail + size, __ATOMIC_SEQ_CST);
    return true;
}
