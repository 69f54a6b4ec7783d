#include "host/link/ssh/key_agent.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/link/io.h"

/* libssh2's connect would block on an agent whose queue is full, so this goes first. */
bool key_agent_is_stuck(const char *path, int patience_seconds)
{
    static const uint8_t list_keys[] = {0, 0, 0, 1, 11};
    const int fd = io_connect_unix(path, NULL);
    if (fd < 0)
        return errno == EAGAIN;
    const int64_t deadline = deadline_in_seconds(patience_seconds);
    const bool stuck =
        io_send_all(fd, list_keys, sizeof list_keys, deadline) && !io_wait(fd, POLLIN, deadline);
    close(fd);
    return stuck;
}

/* This serves the server's socket too, but only the agent's blocks. */
static LIBSSH2_RECV_FUNC(receive_in_time)
{
    KeyAgentWatch *watch = *abstract;
    const bool is_agent = !(fcntl(socket, F_GETFL) & O_NONBLOCK);
    if (is_agent && !watch->timed_out)
        watch->timed_out = !io_wait(socket, POLLIN, deadline_in_seconds(watch->patience_seconds));
    if (is_agent && watch->timed_out)
        return -ETIMEDOUT;
    const ssize_t got = recv(socket, buffer, length, flags);
    if (got < 0)
        return io_would_block() ? -EAGAIN : -errno;
    /* libssh2 would read an agent's end of file again and again. */
    return is_agent && got == 0 ? -ECONNRESET : got;
}

void key_agent_watch_begin(KeyAgentWatch *watch)
{
    *libssh2_session_abstract(watch->session) = watch;
    watch->usual_receive = libssh2_session_callback_set(watch->session, LIBSSH2_CALLBACK_RECV,
                                                        (void *)receive_in_time);
}

void key_agent_watch_end(const KeyAgentWatch *watch)
{
    libssh2_session_callback_set(watch->session, LIBSSH2_CALLBACK_RECV, watch->usual_receive);
    *libssh2_session_abstract(watch->session) = NULL;
}
