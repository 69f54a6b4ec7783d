#include "host/device/session.h"

#include <errno.h>
#include <lz4.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/device/patience.h"
#include "host/link/io.h"

enum {
    START_SECONDS = 30, /* su may be asking on the phone's screen */
    SILENCE_SECONDS = 15,
    GOODBYE_MS = 2000,
    MAX_PREAMBLE = 1 << 20,
};

struct Session {
    Channel *channel;
    const Console *console;
    char *device_name;
    WireReader reader;
    SessionState state;
    int64_t silent_at;
    WireError last_failure;
    Buffer hello;
    Buffer unpacked;
    AgentInfo info;
    GMutex lock; /* for writes, and `closing` */
    GCond wake;
    bool closing;
    GThread *pinger;
};

static bool write_frame(Session *session, WireType type, const void *payload, size_t size,
                        int64_t deadline)
{
    AUTO_BUFFER frame = {0};
    wire_put_frame(&frame, type, payload, size);
    return io_send_all(channel_socket(session->channel), frame.data, frame.size, deadline);
}

static void *keep_pinging(void *argument)
{
    Session *session = argument;
    g_mutex_lock(&session->lock);
    for (bool sent = true; sent && !session->closing;)
        if (!g_cond_wait_until(&session->wake, &session->lock,
                               deadline_in_ms(WIRE_PING_INTERVAL_MS)))
            sent = write_frame(session, WIRE_PING, NULL, 0, deadline_in_seconds(SILENCE_SECONDS));
    g_mutex_unlock(&session->lock);
    return NULL;
}

static bool lose(Session *session, SessionState state, const char *how, GError **error)
{
    session->state = state;
    g_autofree char *diagnostics = g_strstrip(channel_diagnostics(session->channel));
    return FAIL(error, STATUS_NO_DEVICE, "lost the agent on %s: %s%s%s%s", session->device_name,
                how, *diagnostics ? " (" : "", diagnostics, *diagnostics ? ")" : "");
}

/* Reads what has arrived. False when the stream has ended. */
static bool fill(Session *session)
{
    const long length = wire_reader_fill(&session->reader, channel_socket(session->channel));
    if (length > 0)
        session->silent_at = deadline_in_seconds(SILENCE_SECONDS);
    return length > 0 || (length < 0 && io_would_block());
}

static bool skip_to_marker(Session *session, GString *preamble, GError **error)
{
    const int64_t deadline = deadline_in_seconds(START_SECONDS);
    const Buffer *bytes = &session->reader.bytes;
    const uint8_t *marker = NULL;
    bool open = true;
    while (!marker && open && bytes->size < MAX_PREAMBLE &&
           io_wait(channel_socket(session->channel), POLLIN, deadline)) {
        open = fill(session);
        marker = memmem(bytes->data, bytes->size, WIRE_MARKER, strlen(WIRE_MARKER));
    }
    const size_t skipped = marker ? (size_t)(marker - bytes->data) : bytes->size;
    if (preamble && skipped)
        g_string_append_len(preamble, (const char *)bytes->data, (gssize)skipped);
    session->reader.consumed = marker ? skipped + strlen(WIRE_MARKER) : skipped;
    if (marker)
        return true;
    if (open)
        return FAIL(error, STATUS_NO_DEVICE,
                    "the shell on %s does not answer; check that it runs commands without a prompt",
                    session->device_name);
    g_autofree char *diagnostics = g_strstrip(channel_diagnostics(session->channel));
    return FAIL(error, STATUS_REFUSED, "%s",
                *diagnostics ? diagnostics : "the agent did not start");
}

static bool read_hello(Session *session, GError **error)
{
    WireFrame frame;
    if (session_receive(session, START_SECONDS * 1000, -1, &frame, error) != RECEIVED_FRAME)
        return session->state == SESSION_ALIVE && !*error &&
               lose(session, SESSION_SILENT, "it says nothing", error);
    buffer_put(&session->hello, frame.payload.at, cursor_left(&frame.payload));
    Cursor fields = buffer_cursor(&session->hello);
    AgentInfo *info = &session->info;
    cursor_read(&fields, &info->numbers, sizeof info->numbers);
    info->machine = cursor_string(&fields);
    info->release = cursor_string(&fields);
    info->hostname = cursor_string(&fields);
    info->boot_id = cursor_string(&fields);
    if (!cpuset_parse(&info->online, cursor_string(&fields)))
        cpuset_parse(&info->online, "0");
    info->agent_path = cursor_string(&fields);
    info->restored = cursor_string(&fields);
    info->android_api = cursor_u32(&fields);
    const uint32_t page = info->numbers.page_size;
    if (frame.type != WIRE_HELLO || fields.failed || info->numbers.version != WIRE_VERSION ||
        !page || (page & (page - 1)))
        return FAIL(error, STATUS_REFUSED,
                    "the agent on %s does not speak protocol %d; remove its devprof-agent-* files",
                    session->device_name, WIRE_VERSION);
    return true;
}

Session *session_start(Link *link, const char *command, GString *preamble, const Console *console,
                       GError **error)
{
    Channel *channel = link_run(link, command, error);
    if (!channel)
        return NULL;
    g_autoptr(Session) session = g_new0(Session, 1);
    session->channel = channel;
    session->console = console;
    session->device_name = g_strdup(link_name(link));
    g_mutex_init(&session->lock);
    g_cond_init(&session->wake);
    g_autoptr(GError) cause = NULL;
    if (!skip_to_marker(session, preamble, &cause) || !read_hello(session, &cause)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return NULL;
    }
    session->pinger = io_thread_new("pinger", keep_pinging, session);
    return g_steal_pointer(&session);
}

/* The stream ends once the agent's guardian has tidied up. */
static void say_goodbye(Session *session)
{
    const int64_t deadline = deadline_in_ms(GOODBYE_MS);
    if (!write_frame(session, WIRE_GOODBYE, NULL, 0, deadline))
        return;
    do
        session->reader.consumed = session->reader.bytes.size;
    while (deadline_remaining_ms(deadline) &&
           io_wait(channel_socket(session->channel), POLLIN, deadline) && fill(session));
}

void session_end(Session *session)
{
    if (!session->pinger)
        return;
    g_mutex_lock(&session->lock);
    session->closing = true;
    g_cond_signal(&session->wake);
    g_mutex_unlock(&session->lock);
    g_thread_join(g_steal_pointer(&session->pinger));
    if (session->state != SESSION_SILENT) {
        say_goodbye(session);
        session->state = SESSION_ENDED;
    }
}

void session_free(Session *session)
{
    session_end(session);
    channel_free(session->channel);
    g_mutex_clear(&session->lock);
    g_cond_clear(&session->wake);
    buffer_clear(&session->reader.bytes);
    buffer_clear(&session->hello);
    buffer_clear(&session->unpacked);
    g_free(session->device_name);
    g_free(session);
}

void session_cut(Session *session)
{
    shutdown(channel_socket(session->channel), SHUT_RDWR);
}

const AgentInfo *session_info(const Session *session)
{
    return &session->info;
}

SessionState session_state(const Session *session)
{
    return session->state;
}

WireError session_last_failure(const Session *session)
{
    return session->last_failure;
}

bool session_send(Session *session, WireType type, const void *payload, size_t size, GError **error)
{
    if (session->state != SESSION_ALIVE)
        return lose(session, session->state, "the connection is gone", error);
    if (size > WIRE_MAX_PAYLOAD)
        return FAIL(error, STATUS_USAGE, "the command and its events take more than %d MiB",
                    WIRE_MAX_PAYLOAD >> 20);
    g_mutex_lock(&session->lock);
    const bool sent =
        write_frame(session, type, payload, size, deadline_in_seconds(SILENCE_SECONDS));
    const bool stuck = !sent && errno == ETIMEDOUT;
    g_mutex_unlock(&session->lock);
    /* A closed stream is left for the reading side to find, after the frames that did arrive. */
    return !stuck || lose(session, SESSION_SILENT, "the link takes no more data", error);
}

static void take_failure(Session *session, Cursor payload, GError **error)
{
    cursor_read(&payload, &session->last_failure, sizeof session->last_failure);
    const uint32_t cause = session->last_failure.cause;
    const Status status = cause == CAUSE_NOT_RESTORED ? STATUS_NOT_RESTORED
                          : cause == CAUSE_WORKLOAD   ? STATUS_WORKLOAD
                                                      : STATUS_REFUSED;
    error_set(error, status, "%s", cursor_string(&payload));
}

static bool unpack_data(Session *session, WireFrame *frame)
{
    uint8_t *plain = buffer_reserve(&session->unpacked, WIRE_MAX_DATA);
    const int size = LZ4_decompress_safe((const char *)frame->payload.at, (char *)plain,
                                         (int)cursor_left(&frame->payload), WIRE_MAX_DATA);
    *frame = (WireFrame){WIRE_DATA, cursor_over(plain, (size_t)MAX(size, 0))};
    return size >= 0;
}

static Received next_frame(Session *session, WireFrame *frame, GError **error)
{
    WireResult result;
    while ((result = wire_reader_next(&session->reader, frame)) == WIRE_FRAME) {
        if (frame->type == WIRE_ERROR) {
            take_failure(session, frame->payload, error);
            return RECEIVED_ERROR;
        }
        if (frame->type == WIRE_PACKED_DATA && !unpack_data(session, frame))
            break;
        if (frame->type == WIRE_NOTICE)
            console_notice(session->console, "%s", cursor_string(&frame->payload));
        else if (frame->type != WIRE_PONG)
            return RECEIVED_FRAME;
    }
    if (result == WIRE_INCOMPLETE)
        return RECEIVED_NOTHING;
    lose(session, SESSION_ENDED,
         "its bytes were changed on the way; a terminal or a login script may be in between",
         error);
    return RECEIVED_ERROR;
}

Received session_receive(Session *session, int timeout_ms, int other_fd, WireFrame *frame,
                         GError **error)
{
    const int64_t deadline = deadline_in_ms(timeout_ms);
    Received received;
    while ((received = next_frame(session, frame, error)) == RECEIVED_NOTHING) {
        struct pollfd fds[] = {{channel_socket(session->channel), POLLIN, 0},
                               {other_fd, POLLIN, 0}};
        /* The socket is always looked at first: we may be the ones who were away. */
        io_poll(fds, G_N_ELEMENTS(fds), MAX(MIN(deadline, session->silent_at), deadline_in_ms(1)));
        if (fds[0].revents && !fill(session)) {
            lose(session, SESSION_ENDED, "the connection closed", error);
            return RECEIVED_ERROR;
        }
        if (!deadline_remaining_ms(session->silent_at)) {
            lose(session, SESSION_SILENT, "nothing has arrived for 15 s", error);
            return RECEIVED_ERROR;
        }
        if (fds[1].revents)
            return RECEIVED_OTHER;
        if (!deadline_remaining_ms(deadline))
            return next_frame(session, frame, error);
    }
    return received;
}

/* What is past a limit may never end, so the rest is not waited for. */
static bool refuse_answer(Session *session, const GError *refusal, GError **error)
{
    if (!error)
        console_notice(session->console, "%s", refusal->message);
    session_end(session);
    return lose(session, SESSION_ENDED, refusal->message, error);
}

bool session_request(Session *session, WireType type, const Buffer *payload, const DataSink *sink,
                     Cursor *reply, GError **error)
{
    if (!session_send(session, type, payload ? payload->data : NULL, payload ? payload->size : 0,
                      error))
        return false;
    /* After the sink fails, the rest is still read, so that the next request starts in step. */
    g_autoptr(GError) sink_error = NULL;
    for (Patience patience = patience_start();;) {
        WireFrame frame;
        const int patience_ms = patience_left_ms(&patience);
        const Received received = patience_ms
                                      ? session_receive(session, patience_ms, -1, &frame, error)
                                      : RECEIVED_NOTHING;
        if (received == RECEIVED_ERROR)
            return false;
        if (received != RECEIVED_FRAME)
            return lose(session, SESSION_SILENT, "it does not answer", error);
        if (frame.type == WIRE_DATA && sink && !sink_error &&
            sink->take(sink->context, frame.payload, &sink_error))
            patience_count(&patience, cursor_left(&frame.payload));
        if (sink_error && error_status(sink_error) == STATUS_REFUSED)
            return refuse_answer(session, sink_error, error);
        if (frame.type != WIRE_DONE)
            continue;
        if (reply)
            *reply = frame.payload;
        if (!sink_error)
            return true;
        g_propagate_error(error, g_steal_pointer(&sink_error));
        return false;
    }
}

static bool collect_small(void *context, Cursor data, GError **error)
{
    enum {
        MAX_SIZE = 16 << 20
    };
    GString *content = context;
    g_string_append_len(content, (const char *)data.at, (gssize)cursor_left(&data));
    return content->len <= MAX_SIZE ||
           FAIL(error, STATUS_REFUSED, "it sent more than 16 MiB for a file of /sys or /proc");
}

static GString *request_content(Session *session, WireType type, const char *path)
{
    AUTO_BUFFER request = {0};
    buffer_string(&request, path);
    g_autoptr(GString) content = g_string_new(NULL);
    return session_request(session, type, &request, &(DataSink){collect_small, content}, NULL, NULL)
               ? g_steal_pointer(&content)
               : NULL;
}

char *session_read_file(Session *session, const char *path)
{
    GString *content = request_content(session, WIRE_READ_FILE, path);
    return content ? g_string_free(content, FALSE) : NULL;
}

char *session_read_value(Session *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *path = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *content = session_read_file(session, path);
    return content ? g_strstrip(content) : NULL;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

char **session_list_folder(Session *session, const char *path)
{
    g_autoptr(GString) content = request_content(session, WIRE_LIST_FOLDER, path);
    GPtrArray *names = g_ptr_array_new();
    for (Cursor list = cursor_over(content ? content->str : "", content ? content->len : 0);
         cursor_left(&list);)
        g_ptr_array_add(names, g_strdup(cursor_string(&list)));
    g_ptr_array_sort(names, compare_names);
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, FALSE);
}
