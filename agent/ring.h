/* One of the kernel's ring buffers. */
#pragma once

#include <linux/perf_event.h>

#include "proto/buffer.h"
#include "proto/etm_format.h"

/* See trace_ring.h. All zero in a ring without one. */
typedef struct {
    uint8_t *data;
    size_t size;
    AuxtraceBody fragment; /* the last one announced */
    size_t unread;         /* of that fragment */
} TraceArea;

typedef struct {
    int fd;
    struct perf_event_mmap_page *control;
    uint8_t *data;
    size_t size;
    uint64_t tail;
    uint64_t head; /* as of the last ring_look */
    TraceArea trace;
} Ring;

/* `size` is a power of two, and at least a page. */
bool ring_map(Ring *ring, int fd, size_t size);
void ring_unmap(Ring *ring);

/* Notes how far the kernel has written, and returns the number of unread bytes. */
size_t ring_look(Ring *ring);

/* Hands the previous record's space back, and returns the next one that ring_look saw. A record
 * that wraps around is put together in `scratch`. */
bool ring_next(Ring *ring, Buffer *scratch, Cursor *record);

/* Makes the kernel's wakeups for this ring show on an epoll descriptor. */
void ring_watch(const Ring *ring, int epoll);

/* Waits for such wakeups, and takes them. */
void ring_wait(int epoll, int timeout_ms);
