/* A libssh2 call that could not finish sending must be repeated before any other, which would tie
 * the channels to each other. So its socket calls are replaced here: sends always succeed, into an
 * outbox. A lost connection looks to libssh2 like a silent one, so it still hands over what came.
 */
#include "host/link/ssh/streams.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "host/link/io.h"

enum {
    WINDOW_SIZE = 4 << 20,
    READ_SIZE = 128 << 10,
    WRITE_SIZE = 32000, /* libssh2 sends at most one packet a call */
    BACKLOG_PAUSE = 256 << 10,
    BACKLOG_LIMIT = 16 << 20,
};

typedef enum {
    STREAM_OPENING,
    STREAM_STARTING,
    STREAM_RUNNING,
    STREAM_CLOSING,
    STREAM_GONE,
} StreamState;

typedef enum {
    INPUT_OPEN,
    INPUT_ENDING,
    INPUT_ENDED
} InputState;

typedef struct {
    StreamState state;
    Channel *channel;
    char *command;
    LIBSSH2_CHANNEL *remote;
    bool abandoned;
    Outbox output;
    InputState input_state;
    size_t input_start;
    size_t input_end;
    char input[WRITE_SIZE];
} Stream;

typedef struct {
    Pump *pump;
    LIBSSH2_SESSION *session;
    int socket;
    Outbox outgoing;
    GPtrArray *streams;
    bool progressed; /* something moved, so another round may do more without waiting */
} Carrier;

static void carrier_lose(Carrier *carrier, const char *cause)
{
    g_autofree char *reason = g_strconcat("the SSH connection was lost: ", cause, NULL);
    pump_set_lost(carrier->pump, reason);
    outbox_clear(&carrier->outgoing);
    carrier->progressed = true;
}

static LIBSSH2_SEND_FUNC(carrier_send)
{
    Carrier *carrier = *abstract;
    (void)flags;
    if (!carrier)
        return -EPIPE;
    /* A failure is left for the receiving side to find, after the data that came before it. */
    if (!pump_loss(carrier->pump) && !outbox_send(&carrier->outgoing, socket, buffer, length))
        outbox_clear(&carrier->outgoing);
    if (carrier->outgoing.size > BACKLOG_LIMIT)
        carrier_lose(carrier, "the device stopped reading");
    return (ssize_t)length;
}

static LIBSSH2_RECV_FUNC(carrier_receive)
{
    Carrier *carrier = *abstract;
    if (!carrier)
        return -EPIPE;
    if (pump_loss(carrier->pump) || pump_is_stopping(carrier->pump))
        return -EAGAIN;
    const ssize_t got = recv(socket, buffer, length, flags | MSG_DONTWAIT);
    if (got > 0) {
        carrier->progressed = true;
        return got;
    }
    if (got == 0 || !io_would_block())
        carrier_lose(carrier, got == 0 ? "the device closed it" : g_strerror(errno));
    return -EAGAIN;
}

static const char *last_error(const Carrier *carrier)
{
    char *message = NULL;
    libssh2_session_last_error(carrier->session, &message, NULL, 0);
    return message;
}

static void stream_enter(Carrier *carrier, Stream *stream, StreamState state)
{
    stream->state = state;
    carrier->progressed = true;
}

static void stream_fail(Carrier *carrier, Stream *stream)
{
    g_autofree char *refusal =
        g_strconcat("the SSH server did not run the command: ", last_error(carrier), NULL);
    const char *loss = pump_loss(carrier->pump);
    channel_end_lost(stream->channel, loss ? loss : refusal);
    stream_enter(carrier, stream, stream->remote && !loss ? STREAM_CLOSING : STREAM_GONE);
}

static void stream_open(Carrier *carrier, Stream *stream)
{
    const char type[] = "session";
    stream->remote = libssh2_channel_open_ex(carrier->session, type, sizeof type - 1, WINDOW_SIZE,
                                             LIBSSH2_CHANNEL_PACKET_DEFAULT, NULL, 0);
    if (stream->remote)
        stream_enter(carrier, stream, STREAM_STARTING);
    else if (libssh2_session_last_errno(carrier->session) != LIBSSH2_ERROR_EAGAIN ||
             pump_loss(carrier->pump))
        stream_fail(carrier, stream);
}

static void stream_start(Carrier *carrier, Stream *stream)
{
    const int result = libssh2_channel_exec(stream->remote, stream->command);
    if (result == 0)
        stream_enter(carrier, stream, STREAM_RUNNING);
    else if (result != LIBSSH2_ERROR_EAGAIN || pump_loss(carrier->pump))
        stream_fail(carrier, stream);
}

static bool stream_wants_input(const Carrier *carrier, const Stream *stream)
{
    return stream->state == STREAM_RUNNING && stream->input_state == INPUT_OPEN &&
           stream->input_start == stream->input_end && carrier->outgoing.size < BACKLOG_PAUSE &&
           !pump_loss(carrier->pump);
}

static void stream_send_input(Carrier *carrier, Stream *stream)
{
    if (stream_wants_input(carrier, stream)) {
        const ssize_t got = recv(channel_far_end(stream->channel), stream->input,
                                 sizeof stream->input, MSG_DONTWAIT);
        stream->input_start = 0;
        stream->input_end = MAX(got, 0);
        if (got == 0)
            stream->input_state = INPUT_ENDING;
    }
    if (stream->input_start < stream->input_end) {
        const ssize_t sent =
            libssh2_channel_write(stream->remote, stream->input + stream->input_start,
                                  stream->input_end - stream->input_start);
        if (sent > 0) {
            stream->input_start += sent;
            carrier->progressed = true;
        } else if (sent < 0 && sent != LIBSSH2_ERROR_EAGAIN) {
            stream->input_start = stream->input_end;
            stream->input_state = INPUT_ENDED;
        }
    }
    if (stream->input_state == INPUT_ENDING &&
        libssh2_channel_send_eof(stream->remote) != LIBSSH2_ERROR_EAGAIN)
        stream->input_state = INPUT_ENDED;
}

static size_t stream_read(Carrier *carrier, Stream *stream, int id, char *bytes)
{
    const ssize_t got = libssh2_channel_read_ex(stream->remote, id, bytes, READ_SIZE);
    if (got > 0)
        carrier->progressed = true;
    else if (got < 0 && got != LIBSSH2_ERROR_EAGAIN && !pump_loss(carrier->pump))
        carrier_lose(carrier, last_error(carrier));
    return MAX(got, 0);
}

/* Returns whether all that has arrived was passed on. Output that stays in libssh2 keeps the window
 * shut, which holds the device back. */
static bool stream_pass_output(Carrier *carrier, Stream *stream)
{
    char bytes[READ_SIZE];
    const int far_end = channel_far_end(stream->channel);
    stream->abandoned |= !outbox_flush(&stream->output, far_end);
    const bool has_room = stream->output.size == 0;
    const size_t output_size = has_room ? stream_read(carrier, stream, 0, bytes) : 0;
    stream->abandoned |= !outbox_send(&stream->output, far_end, bytes, output_size);
    if (output_size == READ_SIZE)
        return false;
    const size_t error_size = stream_read(carrier, stream, SSH_EXTENDED_DATA_STDERR, bytes);
    channel_add_diagnostics(stream->channel, bytes, error_size);
    return has_room && output_size == 0 && error_size == 0;
}

static int stream_exit_status(Stream *stream)
{
    char *signal_name = NULL;
    libssh2_channel_get_exit_signal(stream->remote, &signal_name, NULL, NULL, NULL, NULL, NULL);
    if (!signal_name)
        return libssh2_channel_get_exit_status(stream->remote);
    int number = NSIG - 1;
    while (number > 0 && g_strcmp0(sigabbrev_np(number), signal_name) != 0)
        number--;
    free(signal_name);
    return EXIT_STATUS_SIGNAL_BASE + number;
}

static void stream_run(Carrier *carrier, Stream *stream)
{
    const bool was_lost = pump_loss(carrier->pump) != NULL;
    stream_send_input(carrier, stream);
    const bool drained = stream_pass_output(carrier, stream);
    if (stream->abandoned) {
        stream_enter(carrier, stream, STREAM_CLOSING);
    } else if (drained && libssh2_channel_eof(stream->remote) == 1 &&
               libssh2_channel_wait_closed(stream->remote) == 0) {
        channel_end(stream->channel, stream_exit_status(stream));
        stream_enter(carrier, stream, STREAM_CLOSING);
    } else if (drained && was_lost) {
        stream_fail(carrier, stream);
    }
}

static void stream_close(Carrier *carrier, Stream *stream)
{
    if (pump_loss(carrier->pump) || libssh2_channel_free(stream->remote) != LIBSSH2_ERROR_EAGAIN)
        stream_enter(carrier, stream, STREAM_GONE);
}

static void stream_free(void *data)
{
    Stream *stream = data;
    outbox_clear(&stream->output);
    channel_unref(stream->channel);
    g_free(stream->command);
    g_free(stream);
}

static void carrier_step_streams(Carrier *carrier)
{
    bool opening = false;
    for (guint i = 0; i < carrier->streams->len; i++) {
        Stream *stream = carrier->streams->pdata[i];
        if (stream->state == STREAM_OPENING)
            stream_open(carrier, stream);
        if (stream->state == STREAM_STARTING)
            stream_start(carrier, stream);
        if (stream->state == STREAM_RUNNING)
            stream_run(carrier, stream);
        if (stream->state == STREAM_CLOSING)
            stream_close(carrier, stream);
        opening |= stream->state == STREAM_OPENING;
        if (stream->state == STREAM_GONE)
            g_ptr_array_remove_index(carrier->streams, i--);
    }
    /* A session opens one channel at a time. */
    char *command = NULL;
    Channel *channel = opening ? NULL : pump_take(carrier->pump, &command);
    if (channel) {
        Stream *stream = g_new0(Stream, 1);
        stream->channel = channel;
        stream->command = command;
        g_ptr_array_add(carrier->streams, stream);
        carrier->progressed = true;
    }
}

static void carrier_wait(Carrier *carrier, GArray *fds)
{
    g_array_set_size(fds, 0);
    for (guint i = 0; i < carrier->streams->len; i++) {
        const Stream *stream = carrier->streams->pdata[i];
        const struct pollfd entry = {
            .fd = stream->state == STREAM_RUNNING ? channel_far_end(stream->channel) : -1,
            .events = (short)((stream_wants_input(carrier, stream) ? POLLIN : 0) |
                              (stream->output.size > 0 ? POLLOUT : 0))};
        g_array_append_val(fds, entry);
    }
    /* Only calls on a channel make libssh2 read. */
    const short events = (short)((carrier->streams->len > 0 ? POLLIN : 0) |
                                 (carrier->outgoing.size > 0 ? POLLOUT : 0));
    const struct pollfd network = {events && !pump_loss(carrier->pump) ? carrier->socket : -1,
                                   events, 0};
    g_array_append_val(fds, network);
    pump_wait(carrier->pump, fds);
    for (guint i = 0; i < carrier->streams->len; i++) {
        Stream *stream = carrier->streams->pdata[i];
        stream->abandoned |= (g_array_index(fds, struct pollfd, i).revents & POLLHUP) != 0;
    }
}

void ssh_streams_loop(Pump *pump, void *connection)
{
    const SshConnection *ssh = connection;
    g_autoptr(GPtrArray) streams = g_ptr_array_new_with_free_func(stream_free);
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    Carrier carrier = {
        .pump = pump, .session = ssh->session, .socket = ssh->socket, .streams = streams};
    *libssh2_session_abstract(ssh->session) = &carrier;
    libssh2_session_callback_set(ssh->session, LIBSSH2_CALLBACK_SEND, (void *)carrier_send);
    libssh2_session_callback_set(ssh->session, LIBSSH2_CALLBACK_RECV, (void *)carrier_receive);
    libssh2_session_set_blocking(ssh->session, false);
    while (!pump_is_stopping(pump)) {
        carrier.progressed = false;
        if (!outbox_flush(&carrier.outgoing, ssh->socket))
            outbox_clear(&carrier.outgoing);
        carrier_step_streams(&carrier);
        if (!carrier.progressed)
            carrier_wait(&carrier, fds);
    }
    libssh2_session_disconnect(ssh->session, "done");
    *libssh2_session_abstract(ssh->session) = NULL;
    outbox_clear(&carrier.outgoing);
}
