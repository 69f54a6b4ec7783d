#include "host/link/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/link/io.h"

enum {
    DIAGNOSTICS_LIMIT = 4096,
    OUTPUT_LIMIT = 64 << 20,
    READ_SIZE = 16 << 10,
    SOCKET_BUFFER_SIZE = 1 << 20,
};

struct Channel {
    int near_end;
    int far_end;
    GMutex lock; /* guards the rest */
    GString *diagnostics;
    pid_t process;
    int exit_status;
    bool lost;
};

Channel *channel_new(GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error_set(error, STATUS_FAILED, "cannot create a socket: %s", g_strerror(errno));
        return NULL;
    }
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER_SIZE}, sizeof(int));
    Channel *channel = g_atomic_rc_box_new0(Channel);
    channel->near_end = ends[0];
    channel->far_end = ends[1];
    g_mutex_init(&channel->lock);
    channel->diagnostics = g_string_new(NULL);
    channel->exit_status = EXIT_STATUS_UNKNOWN;
    return channel;
}

Channel *channel_ref(Channel *channel)
{
    return g_atomic_rc_box_acquire(channel);
}

/* The ends close together: closing one with input unread would give the other ECONNRESET. */
static void channel_clear(void *data)
{
    Channel *channel = data;
    close(channel->near_end);
    close(channel->far_end);
    g_mutex_clear(&channel->lock);
    g_string_free(channel->diagnostics, TRUE);
}

void channel_unref(Channel *channel)
{
    g_atomic_rc_box_release_full(channel, channel_clear);
}

void channel_free(Channel *channel)
{
    if (!channel)
        return;
    shutdown(channel->near_end, SHUT_RDWR);
    g_mutex_lock(&channel->lock);
    if (channel->process > 0)
        kill(channel->process, SIGHUP);
    g_mutex_unlock(&channel->lock);
    channel_unref(channel);
}

int channel_socket(const Channel *channel)
{
    return channel->near_end;
}

int channel_far_end(const Channel *channel)
{
    return channel->far_end;
}

void channel_set_process(Channel *channel, pid_t process)
{
    g_mutex_lock(&channel->lock);
    channel->process = process;
    g_mutex_unlock(&channel->lock);
}

void channel_add_diagnostics(Channel *channel, const void *text, size_t size)
{
    g_mutex_lock(&channel->lock);
    GString *kept = channel->diagnostics;
    for (const char *at = text; size > 0; at++, size--)
        if (*at != '\0' && *at != '\r')
            g_string_append_c(kept, *at);
    if (kept->len > DIAGNOSTICS_LIMIT)
        g_string_erase(kept, 0, (gssize)kept->len - DIAGNOSTICS_LIMIT);
    g_mutex_unlock(&channel->lock);
}

char *channel_diagnostics(Channel *channel)
{
    g_mutex_lock(&channel->lock);
    char *text = g_strdup(channel->diagnostics->str);
    g_mutex_unlock(&channel->lock);
    return g_strchomp(text);
}

void channel_end(Channel *channel, int exit_status)
{
    g_mutex_lock(&channel->lock);
    channel->exit_status = exit_status;
    channel->process = 0;
    g_mutex_unlock(&channel->lock);
    shutdown(channel->far_end, SHUT_RDWR);
}

void channel_end_lost(Channel *channel, const char *reason)
{
    g_mutex_lock(&channel->lock);
    g_string_assign(channel->diagnostics, reason);
    channel->lost = true;
    g_mutex_unlock(&channel->lock);
    channel_end(channel, EXIT_STATUS_UNKNOWN);
}

/* Returns whether input remains. A command is free to stop reading it. */
static bool feed(Outbox *input, int fd)
{
    if (outbox_flush(input, fd) && input->size > 0)
        return true;
    shutdown(fd, SHUT_WR);
    return false;
}

static bool collect(int fd, Outbox *input, int timeout_seconds, GString *output, GError **error)
{
    const int64_t deadline = deadline_in_seconds(timeout_seconds);
    for (bool feeding = true; output->len <= OUTPUT_LIMIT;) {
        feeding = feeding && feed(input, fd);
        if (deadline_remaining_ms(deadline) == 0 ||
            !io_wait(fd, feeding ? POLLIN | POLLOUT : POLLIN, deadline))
            return FAIL(error, STATUS_NO_DEVICE,
                        "the device did not finish a command within %d s; check its connection",
                        timeout_seconds);
        char bytes[READ_SIZE];
        const ssize_t got = read(fd, bytes, sizeof bytes);
        if (got > 0)
            g_string_append_len(output, bytes, got);
        else if (got == 0 || !io_would_block())
            return true;
    }
    return FAIL(error, STATUS_FAILED, "a command on the device printed more than %d MiB",
                OUTPUT_LIMIT >> 20);
}

bool channel_exchange(Channel *channel, GBytes *input, int timeout_seconds, CommandResult *result,
                      GError **error)
{
    *result = (CommandResult){.output = g_string_new(NULL)};
    Outbox pending = {0};
    if (input)
        outbox_send(&pending, channel->near_end, g_bytes_get_data(input, NULL),
                    g_bytes_get_size(input));
    const bool ended = collect(channel->near_end, &pending, timeout_seconds, result->output, error);
    outbox_clear(&pending);
    result->diagnostics = channel_diagnostics(channel);
    g_mutex_lock(&channel->lock);
    result->status = channel->exit_status;
    const bool lost = channel->lost;
    g_mutex_unlock(&channel->lock);
    if (ended && lost)
        return FAIL(error, STATUS_NO_DEVICE, "%s", result->diagnostics);
    return ended;
}

void command_result_clear(CommandResult *result)
{
    if (result->output)
        g_string_free(result->output, TRUE);
    g_free(result->diagnostics);
    *result = (CommandResult){0};
}
