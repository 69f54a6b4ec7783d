#include "host/link/io.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    SOCKET_TYPE = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC
};

int64_t deadline_in_ms(int64_t milliseconds)
{
    return g_get_monotonic_time() + milliseconds * G_TIME_SPAN_MILLISECOND;
}

int64_t deadline_in_seconds(int64_t seconds)
{
    return g_get_monotonic_time() + seconds * G_TIME_SPAN_SECOND;
}

int deadline_remaining_ms(int64_t deadline)
{
    const int64_t left = deadline - g_get_monotonic_time();
    return left <= 0 ? 0 : (int)MIN((left - 1) / G_TIME_SPAN_MILLISECOND + 1, G_MAXINT);
}

bool io_poll(struct pollfd *fds, size_t count, int64_t deadline)
{
    return TEMP_FAILURE_RETRY(poll(fds, count, deadline_remaining_ms(deadline))) > 0;
}

bool io_wait(int fd, short events, int64_t deadline)
{
    if (io_poll(&(struct pollfd){fd, events, 0}, 1, deadline))
        return true;
    errno = ETIMEDOUT;
    return false;
}

bool io_would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}

/* Returns how much the socket took, which may be nothing, or -1. */
static ssize_t send_some(int fd, const void *bytes, size_t size)
{
    const ssize_t sent = send(fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    return sent < 0 && io_would_block() ? 0 : sent;
}

bool io_send_all(int fd, const void *bytes, size_t size, int64_t deadline)
{
    for (size_t done = 0; done < size;) {
        const ssize_t sent = send_some(fd, (const char *)bytes + done, size - done);
        if (sent < 0 || (sent == 0 && !io_wait(fd, POLLOUT, deadline)))
            return false;
        done += sent;
    }
    return true;
}

bool io_receive_all(int fd, void *bytes, size_t size, int64_t deadline)
{
    for (size_t done = 0; done < size;) {
        const ssize_t got = recv(fd, (char *)bytes + done, size - done, MSG_DONTWAIT);
        if (got == 0)
            errno = ECONNRESET;
        if (got > 0)
            done += got;
        else if (!io_would_block() || !io_wait(fd, POLLIN, deadline))
            return false;
    }
    return true;
}

/* Returns the socket, or a negative errno. */
static int connect_address(const struct sockaddr *address, socklen_t size, int64_t deadline)
{
    const int fd = socket(address->sa_family, SOCKET_TYPE, 0);
    if (fd < 0)
        return -errno;
    int failure = connect(fd, address, size) == 0 ? 0 : errno;
    if (failure == EINPROGRESS) {
        failure = ETIMEDOUT;
        if (io_wait(fd, POLLOUT, deadline))
            getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    }
    if (failure == 0)
        return fd;
    close(fd);
    return -failure;
}

int io_connect_tcp(const char *host, int port, int64_t deadline, GError **error)
{
    g_autofree char *service = g_strdup_printf("%d", port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *addresses = NULL;
    const int failure = getaddrinfo(host, service, &hints, &addresses);
    if (failure != 0) {
        error_set(error, STATUS_NO_DEVICE, "cannot resolve %s: %s", host, gai_strerror(failure));
        return -1;
    }
    int fd = -EHOSTUNREACH;
    for (const struct addrinfo *at = addresses; at && fd < 0; at = at->ai_next) {
        /* An address that swallows packets must leave time for the next. */
        const int64_t share =
            at->ai_next ? deadline_in_ms(deadline_remaining_ms(deadline) / 2) : deadline;
        fd = connect_address(at->ai_addr, at->ai_addrlen, share);
    }
    freeaddrinfo(addresses);
    if (fd < 0) {
        error_set(error, STATUS_NO_DEVICE, "cannot connect to %s port %d: %s", host, port,
                  g_strerror(-fd));
        return -1;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

int io_connect_unix(const char *path, GError **error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const size_t length = g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    if (*path == '@')
        address.sun_path[0] = '\0';
    const socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    const int fd = length < sizeof address.sun_path
                       ? connect_address((struct sockaddr *)&address, size, 0)
                       : -ENAMETOOLONG;
    if (fd < 0)
        error_set(error, STATUS_NO_DEVICE, "cannot connect to %s: %s", path, g_strerror(-fd));
    errno = MAX(-fd, 0);
    return MAX(fd, -1);
}

char *io_split_address(const char *address, int *port)
{
    const char *host = address;
    const char *host_end = strchrnul(address, ':');
    const char *rest = host_end;
    if (*address == '[') {
        host++;
        host_end = strchr(host, ']');
        if (!host_end)
            return NULL;
        rest = host_end + 1;
    } else if (*host_end && strchr(host_end + 1, ':')) {
        return g_strdup(address);
    }
    if (*rest) {
        guint64 number = 0;
        if (*rest != ':' || !g_ascii_string_to_unsigned(rest + 1, 10, 1, UINT16_MAX, &number, NULL))
            return NULL;
        *port = (int)number;
    }
    return host_end > host ? g_strndup(host, host_end - host) : NULL;
}

GThread *io_thread_new(const char *name, GThreadFunc function, void *data)
{
    sigset_t all;
    sigset_t saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    GThread *thread = g_thread_new(name, function, data);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return thread;
}

bool outbox_send(Outbox *outbox, int fd, const void *bytes, size_t size)
{
    const ssize_t sent = outbox->size == 0 && size > 0 ? send_some(fd, bytes, size) : 0;
    if (sent < 0)
        return false;
    if ((size_t)sent < size) {
        g_queue_push_tail(&outbox->chunks, g_bytes_new((const char *)bytes + sent, size - sent));
        outbox->size += size - sent;
    }
    return true;
}

bool outbox_flush(Outbox *outbox, int fd)
{
    while (outbox->size > 0) {
        size_t size = 0;
        const char *chunk = g_bytes_get_data(g_queue_peek_head(&outbox->chunks), &size);
        const ssize_t sent = send_some(fd, chunk + outbox->offset, size - outbox->offset);
        if (sent < 0)
            return false;
        outbox->size -= sent;
        outbox->offset += sent;
        if (outbox->offset < size)
            break;
        g_bytes_unref(g_queue_pop_head(&outbox->chunks));
        outbox->offset = 0;
    }
    return true;
}

void outbox_clear(Outbox *outbox)
{
    g_queue_clear_full(&outbox->chunks, (GDestroyNotify)g_bytes_unref);
    *outbox = (Outbox){0};
}
