#include "agent/outbox.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/system.h"
#include "proto/memory.h"

enum {
    /* Queued frames go in small writes, so that a slow link still shows progress. */
    WRITE_CHUNK = 32 << 10,
};

struct Outbox {
    int fd;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_mutex_t write_lock;
    Buffer queued;
    atomic_size_t backlog;
    atomic_size_t progress;
};

static void write_out(Outbox *outbox, const void *data, size_t size)
{
    if (!fd_write_all(outbox->fd, data, size))
        _exit(EXIT_FAILURE);
    outbox->progress += size;
}

static void *write_queued(void *argument)
{
    Outbox *outbox = argument;
    Buffer writing = {0};
    for (;;) {
        pthread_mutex_lock(&outbox->lock);
        while (!outbox->queued.size)
            pthread_cond_wait(&outbox->changed, &outbox->lock);
        const Buffer spare = {writing.data, 0, writing.capacity};
        writing = outbox->queued;
        outbox->queued = spare;
        pthread_mutex_unlock(&outbox->lock);

        pthread_mutex_lock(&outbox->write_lock);
        for (size_t at = 0; at < writing.size; at += WRITE_CHUNK) {
            const size_t size = writing.size - at < WRITE_CHUNK ? writing.size - at : WRITE_CHUNK;
            write_out(outbox, writing.data + at, size);
            pthread_mutex_lock(&outbox->lock);
            outbox->backlog -= size;
            pthread_cond_broadcast(&outbox->changed);
            pthread_mutex_unlock(&outbox->lock);
        }
        pthread_mutex_unlock(&outbox->write_lock);
    }
    return NULL;
}

Outbox *outbox_start(int fd)
{
    Outbox *outbox = memory_zeroed(1, sizeof *outbox);
    outbox->fd = fd;
    pthread_mutex_init(&outbox->lock, NULL);
    pthread_mutex_init(&outbox->write_lock, NULL);
    pthread_cond_init(&outbox->changed, NULL);
    thread_start(write_queued, outbox);
    return outbox;
}

void outbox_send(Outbox *outbox, WireType type, const void *payload, size_t size)
{
    pthread_mutex_lock(&outbox->lock);
    wire_put_frame(&outbox->queued, type, payload, size);
    outbox->backlog += sizeof(WireHeader) + size;
    pthread_cond_broadcast(&outbox->changed);
    pthread_mutex_unlock(&outbox->lock);
}

void outbox_send_notice(Outbox *outbox, const char *text)
{
    outbox_send(outbox, WIRE_NOTICE, text, strlen(text) + 1);
}

size_t outbox_backlog(const Outbox *outbox)
{
    return outbox->backlog;
}

size_t outbox_progress(const Outbox *outbox)
{
    return outbox->progress;
}

void outbox_wait_below(Outbox *outbox, size_t backlog)
{
    pthread_mutex_lock(&outbox->lock);
    while (outbox->backlog >= backlog)
        pthread_cond_wait(&outbox->changed, &outbox->lock);
    pthread_mutex_unlock(&outbox->lock);
}

/* Returns how much of the `size` bytes before the file's position went out without a copy. */
static size_t write_from_file(Outbox *outbox, int fd, size_t size)
{
    off_t offset = lseek(fd, 0, SEEK_CUR) - (off_t)size;
    size_t done = 0;
    for (ssize_t length;
         done < size && (length = sendfile(outbox->fd, fd, &offset, size - done)) > 0;)
        done += (size_t)length;
    outbox->progress += done;
    return done;
}

void outbox_write_now(Outbox *outbox, WireHeader header, uint8_t *payload, int source)
{
    const uint8_t *frame = memcpy(payload - sizeof header, &header, sizeof header);
    outbox_wait_below(outbox, 1);
    pthread_mutex_lock(&outbox->write_lock);
    size_t done = 0;
    if (source >= 0) {
        write_out(outbox, frame, sizeof header);
        done = sizeof header + write_from_file(outbox, source, header.size);
    }
    write_out(outbox, frame + done, sizeof header + header.size - done);
    pthread_mutex_unlock(&outbox->write_lock);
}

bool outbox_is_link(const Outbox *outbox)
{
    struct stat status;
    return fstat(outbox->fd, &status) == 0 && !S_ISREG(status.st_mode);
}

void outbox_widen(Outbox *outbox)
{
    setsockopt(outbox->fd, SOL_SOCKET, SO_SNDBUF, &(int){WIRE_MAX_DATA}, sizeof(int));
    fcntl(outbox->fd, F_SETPIPE_SZ, WIRE_MAX_DATA / 4);
}
