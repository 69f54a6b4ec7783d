#include "host/link/adb/server.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/link/adb/relay.h"

#define DEFAULT_HOST "127.0.0.1"

enum {
    DEFAULT_PORT = 5037,
    REPLY_SECONDS = 10,
    WORD_SIZE = 4, /* of a status, and of a length in hex */
    REQUEST_LIMIT = 0xffff,
    READ_SIZE = 256 << 10,
};

static const char *variable(const char *name, const char *fallback)
{
    const char *value = g_getenv(name);
    return value && *value ? value : fallback;
}

static char *server_spec(void)
{
    const char *spec = variable("ADB_SERVER_SOCKET", NULL);
    if (spec)
        return g_strdup(spec);
    const char *host = variable("ANDROID_ADB_SERVER_ADDRESS", DEFAULT_HOST);
    const bool bare_ipv6 = strchr(host, ':') && *host != '[';
    return g_strdup_printf(bare_ipv6 ? "tcp:[%s]:%s" : "tcp:%s:%s", host,
                           variable("ANDROID_ADB_SERVER_PORT", "5037"));
}

static const char *after_prefix(const char *text, const char *prefix)
{
    return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

/* Fails with STATUS_USAGE for a malformed address. */
static int server_connect(bool *remote, GError **error)
{
    g_autofree char *spec = server_spec();
    const char *rest = NULL;
    if ((rest = after_prefix(spec, "localfilesystem:")) || (rest = after_prefix(spec, "local:")))
        return io_connect_unix(rest, error);
    if ((rest = after_prefix(spec, "localabstract:"))) {
        g_autofree char *path = g_strconcat("@", rest, NULL);
        return io_connect_unix(path, error);
    }
    rest = after_prefix(spec, "tcp:");
    const bool only_port = rest && rest[strspn(rest, "0123456789")] == '\0';
    g_autofree char *address = g_strconcat(only_port ? DEFAULT_HOST ":" : "", rest, NULL);
    int port = DEFAULT_PORT;
    g_autofree char *host = io_split_address(address, &port);
    if (!host) {
        error_set(error, STATUS_USAGE,
                  "'%s' is no adb server address; set ADB_SERVER_SOCKET to tcp:[HOST:]PORT or "
                  "localfilesystem:PATH",
                  spec);
        return -1;
    }
    *remote = !g_strv_contains((const char *[]){DEFAULT_HOST, "localhost", "::1", NULL}, host);
    return io_connect_tcp(host, port, deadline_in_seconds(REPLY_SECONDS), error);
}

static bool fail_to_talk(int failure, GError **error)
{
    g_autofree char *spec = server_spec();
    return FAIL(error, STATUS_NO_DEVICE,
                "no proper answer from the adb server at %s: %s; restart it, or correct "
                "ADB_SERVER_SOCKET",
                spec, g_strerror(failure));
}

/* Reads a length and that much text. */
static char *receive_text(int socket, GError **error)
{
    const int64_t deadline = deadline_in_seconds(REPLY_SECONDS);
    char digits[WORD_SIZE + 1] = "";
    guint64 size = 0;
    const bool got_digits = io_receive_all(socket, digits, WORD_SIZE, deadline);
    if (!got_digits || !g_ascii_string_to_unsigned(digits, 16, 0, REQUEST_LIMIT, &size, NULL)) {
        fail_to_talk(got_digits ? EPROTO : errno, error);
        return NULL;
    }
    g_autofree char *text = g_malloc0(size + 1);
    if (!io_receive_all(socket, text, size, deadline)) {
        fail_to_talk(errno, error);
        return NULL;
    }
    return g_steal_pointer(&text);
}

static bool request(int socket, const char *text, GError **error)
{
    if (strlen(text) > REQUEST_LIMIT)
        return FAIL(error, STATUS_REFUSED, "the command is too long for an adb server");
    const int64_t deadline = deadline_in_seconds(REPLY_SECONDS);
    g_autofree char *framed = g_strdup_printf("%04zx%s", strlen(text), text);
    char status[WORD_SIZE + 1] = "";
    if (!io_send_all(socket, framed, strlen(framed), deadline) ||
        !io_receive_all(socket, status, WORD_SIZE, deadline))
        return fail_to_talk(errno, error);
    if (g_str_equal(status, "OKAY"))
        return true;
    if (!g_str_equal(status, "FAIL"))
        return fail_to_talk(EPROTO, error);
    g_autofree char *reason = receive_text(socket, error);
    return reason && FAIL(error, STATUS_NO_DEVICE, "the adb server says: %s", reason);
}

/* Closes the socket. */
static char *query(int socket, const char *text, GError **error)
{
    char *answer = request(socket, text, error) ? receive_text(socket, error) : NULL;
    close(socket);
    return answer;
}

static char *find_value(const char *text, const char *key)
{
    const char *start = strstr(text, key);
    return start ? g_strndup(start + strlen(key), strcspn(start + strlen(key), " ")) : NULL;
}

/* A serial may hold spaces, so it runs up to the first word that is a state. */
static AdbDevice *parse_device(const char *line)
{
    static const char *const states[] = {ADB_STATE_READY,
                                         ADB_STATE_OFFLINE,
                                         ADB_STATE_UNAUTHORIZED,
                                         ADB_STATE_DENIED,
                                         "connecting",
                                         "authorizing",
                                         "bootloader",
                                         "recovery",
                                         "sideload",
                                         "rescue",
                                         "host",
                                         "detached",
                                         "unknown"};
    for (const char *gap = strpbrk(line, " \t"); gap; gap = strpbrk(gap + 1, " \t")) {
        for (size_t i = 0; i < G_N_ELEMENTS(states); i++) {
            const char *rest = after_prefix(gap + 1, states[i]);
            if (!rest || !strchr(" ;", *rest))
                continue;
            g_autofree char *port = find_value(rest, " usb:");
            AdbDevice *device = g_new(AdbDevice, 1);
            *device = (AdbDevice){.serial = g_strchomp(g_strndup(line, gap - line)),
                                  .state = g_strdup(states[i]),
                                  .model = find_value(rest, " model:"),
                                  .usb_path = port ? g_strconcat("usb:", port, NULL) : NULL,
                                  .transport_id = find_value(rest, " transport_id:"),
                                  .route = ADB_ROUTE_SERVER};
            return device;
        }
    }
    return NULL;
}

bool adb_server_list(GPtrArray *devices, bool *remote, GError **error)
{
    g_autoptr(GError) failure = NULL;
    const int socket = server_connect(remote, &failure);
    if (socket < 0 && (*remote || error_status(failure) == STATUS_USAGE))
        return FAIL(error, error_status(failure), "cannot reach the adb server: %s",
                    failure->message);
    if (socket < 0)
        return true;
    g_autofree char *listing = query(socket, "host:devices-l", error);
    if (!listing)
        return false;
    for (char *rest = listing; rest;) {
        AdbDevice *device = parse_device(strsep(&rest, "\r\n"));
        if (device)
            g_ptr_array_add(devices, device);
    }
    return true;
}

/* For servers older than transport ids, which take a USB path in place of a serial. */
static const char *old_selector(const AdbDevice *device)
{
    return device->usb_path ? device->usb_path : device->serial;
}

char *adb_server_features(const AdbDevice *device)
{
    g_autofree char *text =
        device->transport_id
            ? g_strdup_printf("host-transport-id:%s:features", device->transport_id)
            : g_strdup_printf("host-serial:%s:features", old_selector(device));
    const int socket = server_connect(&(bool){false}, NULL);
    char *features = socket < 0 ? NULL : query(socket, text, NULL);
    return features ? features : g_strdup("");
}

/* Each stream has a connection to the server, and a thread that ends with it. */
typedef struct {
    Relay relay;
    int socket;
    Outbox outgoing;
    bool closed;
    uint8_t buffer[READ_SIZE];
} ServerStream;

static void stream_step(ServerStream *stream)
{
    Relay *relay = &stream->relay;
    const bool reading = !stream->closed && relay->output.size == 0;
    const short events = (short)((reading ? POLLIN : 0) | (stream->outgoing.size ? POLLOUT : 0));
    struct pollfd fds[] = {{events ? stream->socket : -1, events, 0},
                           relay_poll_fd(relay, stream->outgoing.size == 0)};
    poll(fds, G_N_ELEMENTS(fds), -1);
    if (relay_handle_events(relay, fds[1].revents))
        outbox_send(&stream->outgoing, stream->socket, stream->buffer,
                    relay_take_input(relay, stream->buffer, RELAY_INPUT_SIZE));
    if (!outbox_flush(&stream->outgoing, stream->socket))
        outbox_clear(&stream->outgoing);
    if (!reading || !fds[0].revents)
        return;
    const ssize_t got = read(stream->socket, stream->buffer, sizeof stream->buffer);
    if (got > 0)
        relay_deliver(relay, stream->buffer, got);
    else
        stream->closed = got == 0 || !io_would_block();
}

static void *stream_main(void *data)
{
    ServerStream *stream = data;
    while (!stream->relay.abandoned && (!stream->closed || stream->relay.output.size > 0))
        stream_step(stream);
    close(stream->socket);
    outbox_clear(&stream->outgoing);
    relay_finish(&stream->relay, NULL);
    relay_clear(&stream->relay);
    g_free(stream);
    return NULL;
}

Channel *adb_server_open(const AdbDevice *device, const char *service, GError **error)
{
    const int socket = server_connect(&(bool){false}, error);
    if (socket < 0)
        return NULL;
    g_autofree char *transport = device->transport_id
                                     ? g_strconcat("host:transport-id:", device->transport_id, NULL)
                                     : g_strconcat("host:transport:", old_selector(device), NULL);
    Channel *channel = request(socket, transport, error) && request(socket, service, error)
                           ? channel_new(error)
                           : NULL;
    if (!channel) {
        close(socket);
        return NULL;
    }
    ServerStream *stream = g_new0(ServerStream, 1);
    relay_init(&stream->relay, channel_ref(channel), service);
    stream->socket = socket;
    g_thread_unref(io_thread_new("adb stream", stream_main, stream));
    return channel;
}
