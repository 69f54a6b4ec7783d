/* Sockets and threads as links use them. A deadline is a g_get_monotonic_time() value. */
#pragma once

#include <poll.h>
#include <stdint.h>

#include "host/base/error.h"

int64_t deadline_in_ms(int64_t milliseconds);
int64_t deadline_in_seconds(int64_t seconds);

/* Milliseconds left, rounded up; 0 once it has passed. */
int deadline_remaining_ms(int64_t deadline);

/* poll() that rides out signals. False when the deadline passed first. */
bool io_poll(struct pollfd *fds, size_t count, int64_t deadline);
bool io_wait(int fd, short events, int64_t deadline);

/* Whether the call that just failed is worth repeating once the socket is ready. */
bool io_would_block(void);

/* These set errno on failure: ETIMEDOUT at the deadline, ECONNRESET at end of file. */
bool io_send_all(int fd, const void *bytes, size_t size, int64_t deadline);
bool io_receive_all(int fd, void *bytes, size_t size, int64_t deadline);

/* Both return a non-blocking socket, or -1 with STATUS_NO_DEVICE. A Unix `path` that starts with
 * '@' is abstract, and that call also sets errno. */
int io_connect_tcp(const char *host, int port, int64_t deadline, GError **error);
int io_connect_unix(const char *path, GError **error);

/* Splits HOST, HOST:PORT, [V6]:PORT or a bare IPv6 address. Returns the host for g_free, or NULL
 * if the text is malformed. Leaves `port` alone when none is given. */
char *io_split_address(const char *address, int *port);

/* Starts a thread that takes no signals. */
GThread *io_thread_new(const char *name, GThreadFunc function, void *data);

/* Bytes on their way into a socket that may be full. Starts zeroed. */
typedef struct {
    GQueue chunks; /* GBytes */
    size_t offset; /* into the first chunk */
    size_t size;
} Outbox;

/* Sends what the socket takes and keeps the rest. Both fail, with errno, on a broken socket. */
bool outbox_send(Outbox *outbox, int fd, const void *bytes, size_t size);
bool outbox_flush(Outbox *outbox, int fd);
void outbox_clear(Outbox *outbox);
