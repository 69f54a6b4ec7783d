#include "host/link/adb/tcp.h"

#include <errno.h>
#include <unistd.h>

#include "host/link/io.h"

enum {
    CONNECT_SECONDS = 10
};

typedef struct {
    AdbWire wire;
    int socket;
    Outbox outgoing;
    size_t filled;
    uint8_t incoming[ADB_HEADER_SIZE + ADB_MAX_PAYLOAD];
} TcpWire;

/* A failure to send is left for the receiving side to find, after the data that came before it. */
static void tcp_send(AdbWire *wire, const uint8_t *header, const uint8_t *payload, size_t size)
{
    TcpWire *tcp = (TcpWire *)wire;
    g_autoptr(GByteArray) whole = g_byte_array_sized_new((guint)(ADB_HEADER_SIZE + size));
    g_byte_array_append(whole, header, ADB_HEADER_SIZE);
    g_byte_array_append(whole, payload, (guint)size);
    outbox_send(&tcp->outgoing, tcp->socket, whole->data, whole->len);
}

/* WIRE_MESSAGE once `size` bytes are in. */
static WireResult fill(TcpWire *tcp, size_t size, GError **error)
{
    while (tcp->filled < size) {
        const ssize_t got = read(tcp->socket, tcp->incoming + tcp->filled, size - tcp->filled);
        if (got < 0 && io_would_block())
            return WIRE_IDLE;
        if (got <= 0) {
            error_set(error, STATUS_NO_DEVICE, "%s",
                      got == 0 ? "the device closed the connection" : g_strerror(errno));
            return WIRE_BROKEN;
        }
        tcp->filled += got;
    }
    return WIRE_MESSAGE;
}

static WireResult tcp_receive(AdbWire *wire, AdbMessage *message, GError **error)
{
    TcpWire *tcp = (TcpWire *)wire;
    if (!outbox_flush(&tcp->outgoing, tcp->socket))
        outbox_clear(&tcp->outgoing);
    WireResult result = fill(tcp, ADB_HEADER_SIZE, error);
    if (result != WIRE_MESSAGE)
        return result;
    if (!adb_header_parse(tcp->incoming, message)) {
        error_set(error, STATUS_NO_DEVICE, "what it sends is not the ADB protocol");
        return WIRE_BROKEN;
    }
    result = fill(tcp, ADB_HEADER_SIZE + message->size, error);
    message->payload = tcp->incoming + ADB_HEADER_SIZE;
    if (result == WIRE_MESSAGE)
        tcp->filled = 0;
    return result;
}

static size_t tcp_backlog(const AdbWire *wire)
{
    return ((const TcpWire *)wire)->outgoing.size;
}

static void tcp_add_poll_fds(AdbWire *wire, GArray *fds)
{
    const TcpWire *tcp = (TcpWire *)wire;
    const struct pollfd entry = {tcp->socket, tcp->outgoing.size ? POLLIN | POLLOUT : POLLIN, 0};
    g_array_append_val(fds, entry);
}

static void tcp_free(AdbWire *wire)
{
    TcpWire *tcp = (TcpWire *)wire;
    outbox_clear(&tcp->outgoing);
    close(tcp->socket);
    g_free(tcp);
}

bool adb_is_tcp_address(const char *text)
{
    int port = 0;
    g_autofree char *host = io_split_address(text, &port);
    return host && port != 0;
}

AdbWire *adb_tcp_open(const char *address, GError **error)
{
    static const AdbWireOps ops = {tcp_send, tcp_receive, tcp_backlog, tcp_add_poll_fds, tcp_free};
    int port = 0;
    g_autofree char *host = io_split_address(address, &port);
    const int socket = io_connect_tcp(host, port, deadline_in_seconds(CONNECT_SECONDS), error);
    if (socket < 0)
        return NULL;
    TcpWire *tcp = g_new0(TcpWire, 1);
    tcp->wire.ops = &ops;
    tcp->socket = socket;
    return &tcp->wire;
}
