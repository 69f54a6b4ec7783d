/* A byte that picks the conversation, and then what adbd or an adb server says in it. */
#include "host/link/adb/direct.h"
#include "host/link/adb/relay.h"
#include "host/link/adb/server.h"
#include "host/link/adb/streams.h"
#include "host/link/adb/tcp.h"
#include "tests/fuzz/harness.h"

#include <sys/socket.h>
#include <unistd.h>

#define ADDRESS "127.0.0.1:1"

enum {
    GREETING,
    SERVER,
    STREAM,
    CONVERSATIONS,
    WAIT_SECONDS = 60
};
enum {
    DELAYED_ACK = 1 << 2,
    SHELL_V2 = 1 << 3
}; /* in the same byte */

static int peer = -1;

int __wrap_io_connect_tcp(const char *host, int port, int64_t deadline, GError **error);

static Cursor first_words; /* what the peer says at once; failed if it waits */

static void say(const void *bytes, size_t size)
{
    send(peer, bytes, size, MSG_DONTWAIT);
    shutdown(peer, SHUT_WR);
}

int __wrap_io_connect_tcp(const char *host G_GNUC_UNUSED, int port G_GNUC_UNUSED,
                          int64_t deadline G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    int ends[2];
    g_assert_true(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    close(peer);
    peer = ends[1];
    if (!first_words.failed)
        say(first_words.at, cursor_left(&first_words));
    return ends[0];
}

static void hear_greeting(void)
{
    g_autoptr(AdbDevice) device =
        adb_device_copy(&(AdbDevice){.serial = (char *)ADDRESS, .route = ADB_ROUTE_TCP});
    AdbConnection connection = {0};
    g_autoptr(GError) error = NULL;
    g_assert_true(adb_direct_connect(device, NULL, &connection, &error) == !error);
    g_free(adb_device_advice(device));
    adb_connection_clear(&connection);
}

static void hear_server(void)
{
    g_autoptr(GPtrArray) devices = g_ptr_array_new_with_free_func((GDestroyNotify)adb_device_free);
    adb_server_list(devices, &(bool){false}, NULL);
    for (guint i = 0; i < devices->len; i++)
        g_free(adb_device_advice(devices->pdata[i]));
}

/* The stream's id is random, so the input counts from it. */
static void answer_open(Cursor input)
{
    uint8_t header[ADB_HEADER_SIZE];
    AdbMessage open;
    g_assert_true(io_receive_all(peer, header, sizeof header, deadline_in_seconds(WAIT_SECONDS)) &&
                  adb_header_parse(header, &open));
    const size_t size = cursor_left(&input);
    g_autofree uint8_t *bytes = g_memdup2(input.at, size);
    AdbMessage message;
    for (size_t at = 0; at + ADB_HEADER_SIZE <= size && adb_header_parse(bytes + at, &message);
         at += ADB_HEADER_SIZE + message.size)
        adb_store_u32(bytes + at + offsetof(AdbMessage, arg1), message.arg1 + open.arg0);
    say(bytes, size);
}

static void hear_stream(uint8_t choice, Cursor input)
{
    AdbConnection connection = {adb_tcp_open(ADDRESS, NULL), 4096,
                                g_strdup(choice & DELAYED_ACK ? "delayed_ack" : "")};
    Pump *pump = pump_start(adb_streams_loop, &connection, NULL);
    Channel *channel = pump_request(pump, choice & SHELL_V2 ? ADB_SHELL_V2_PREFIX : "exec:", NULL);
    answer_open(input);
    g_autoptr(GBytes) request = g_bytes_new_static("request", strlen("request"));
    g_auto(CommandResult) result = {0};
    channel_exchange(channel, request, WAIT_SECONDS, &result, NULL);
    g_assert_true(result.output->len <= cursor_left(&input));
    channel_free(channel);
    pump_stop(pump);
    adb_connection_clear(&connection);
}

void fuzz_adb(Cursor input)
{
    const uint8_t choice = cursor_u8(&input);
    const unsigned conversation = choice % DELAYED_ACK % CONVERSATIONS;
    first_words = (Cursor){input.at, input.end, conversation == STREAM};
    if (conversation == GREETING)
        hear_greeting();
    else if (conversation == SERVER)
        hear_server();
    else
        hear_stream(choice, input);
}
