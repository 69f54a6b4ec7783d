#include "agent/inbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/system.h"
#include "proto/memory.h"

/* Silence is counted in waits and not by the clock, so that a device which was suspended or starved
 * does not take its host for dead. */
enum {
    WAIT_MS = 700,
    SILENT_WAITS = 5,
};

typedef struct {
    int fd;
    int delivery;
    Outbox *outbox;
} Listener;

static void deliver_frames(const Listener *listener, WireReader *reader)
{
    WireFrame frame;
    WireResult result;
    while ((result = wire_reader_next(reader, &frame)) == WIRE_FRAME) {
        if (frame.type == WIRE_GOODBYE)
            _exit(EXIT_SUCCESS);
        if (frame.type != WIRE_PING) {
            Message message = {frame.type, {0}};
            buffer_put(&message.payload, frame.payload.at, cursor_left(&frame.payload));
            fd_write_all(listener->delivery, &message, sizeof message);
        } else if (!outbox_backlog(listener->outbox)) {
            outbox_send(listener->outbox, WIRE_PONG, NULL, 0);
        }
    }
    if (result == WIRE_DAMAGED) {
        static const char complaint[] = "the bytes from the host were changed on the way\n";
        fd_write_all(STDERR_FILENO, complaint, sizeof complaint - 1);
        _exit(EXIT_FAILURE);
    }
}

static void *listen_to_host(void *argument)
{
    const Listener *listener = argument;
    WireReader reader = {0};
    for (unsigned silent = 0; silent < SILENT_WAITS;) {
        /* On a slow link, pings can queue behind our own data; a backlog that moves shows life. */
        const bool was_behind = outbox_backlog(listener->outbox) > 0;
        const size_t progress = outbox_progress(listener->outbox);
        if (poll(&(struct pollfd){listener->fd, POLLIN, 0}, 1, WAIT_MS) == 0) {
            const bool moving = was_behind && outbox_backlog(listener->outbox) > 0 &&
                                outbox_progress(listener->outbox) != progress;
            silent = moving ? 0 : silent + 1;
            continue;
        }
        const long length = wire_reader_fill(&reader, listener->fd);
        if (length == 0 || (length < 0 && errno != EINTR && errno != EAGAIN))
            _exit(EXIT_SUCCESS);
        silent = 0;
        deliver_frames(listener, &reader);
    }
    _exit(EXIT_FAILURE);
}

int inbox_start(int fd, Outbox *outbox)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        _exit(EXIT_FAILURE);
    Listener *listener = memory_zeroed(1, sizeof *listener);
    *listener = (Listener){fd, ends[1], outbox};
    thread_start(listen_to_host, listener);
    return ends[0];
}

Message inbox_take(int inbox)
{
    Message message;
    if (read(inbox, &message, sizeof message) != sizeof message)
        _exit(EXIT_FAILURE);
    return message;
}
