#include "agent/ring.h"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

bool ring_map(Ring *ring, int fd, size_t size)
{
    const size_t page = (size_t)getpagesize();
    void *start = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        return false;
    *ring = (Ring){.fd = fd, .control = start, .data = (uint8_t *)start + page, .size = size};
    return true;
}

void ring_unmap(Ring *ring)
{
    if (ring->trace.data)
        munmap(ring->trace.data, ring->trace.size);
    munmap(ring->control, (size_t)getpagesize() + ring->size);
}

size_t ring_look(Ring *ring)
{
    const uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    /* The head can move backwards for a moment. A 32-bit kernel's wraps at 4 GiB. */
    const size_t unread = (uint32_t)(head - ring->tail);
    ring->head = ring->tail + (unread <= ring->size ? unread : 0);
    return (size_t)(ring->head - ring->tail);
}

bool ring_next(Ring *ring, Buffer *scratch, Cursor *record)
{
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_SEQ_CST);
    if (ring->tail == ring->head)
        return false;
    const size_t offset = (size_t)ring->tail & (ring->size - 1);
    struct perf_event_header header;
    memcpy(&header, ring->data + offset, sizeof header);
    if (header.size < sizeof header || header.size > ring->head - ring->tail) {
        ring->tail = ring->head;
        return false;
    }
    ring->tail += header.size;
    const size_t before_wrap = ring->size - offset;
    if (header.size <= before_wrap) {
        *record = cursor_over(ring->data + offset, header.size);
        return true;
    }
    scratch->size = 0;
    buffer_put(scratch, ring->data + offset, before_wrap);
    buffer_put(scratch, ring->data, header.size - before_wrap);
    *record = buffer_cursor(scratch);
    return true;
}

void ring_watch(const Ring *ring, int epoll)
{
    /* By edge, since the descriptor reports a hang-up for good once its own thread has gone. */
    epoll_ctl(epoll, EPOLL_CTL_ADD, ring->fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
}

void ring_wait(int epoll, int timeout_ms)
{
    enum {
        AT_ONCE = 64
    };
    struct epoll_event events[AT_ONCE];
    epoll_wait(epoll, events, AT_ONCE, timeout_ms);
}
