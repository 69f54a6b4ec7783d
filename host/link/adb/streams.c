/* The wire is always read, so no stream can block another. A stream is held back by withholding
 * its OKAY: classically one for each WRTE, or, with delayed_ack, a credit of bytes. */
#include "host/link/adb/streams.h"

#include "host/link/adb/direct.h"
#include "host/link/adb/relay.h"

enum {
    WINDOW_SIZE = 2 << 20,
    OUTPUT_LIMIT = WINDOW_SIZE + 2 * ADB_MAX_PAYLOAD, /* adbd may overdraw by one message */
    CREDIT_STEP = WINDOW_SIZE / 4,
    BACKLOG_PAUSE = 256 << 10,
    BACKLOG_LIMIT = 4 << 20,
    MESSAGES_PER_ROUND = 16,
    CLOSE_MS = 500,
};

typedef struct {
    Relay relay;
    uint32_t local_id;
    uint32_t remote_id;  /* 0 until adbd accepts */
    int64_t send_credit; /* sending is allowed while it is above zero */
    size_t unacknowledged;
    bool owes_okay;
    bool closed; /* by adbd */
} Stream;

typedef struct {
    Pump *pump;
    AdbWire *wire;
    uint32_t max_payload;
    bool delayed_ack;
    bool heard_streams;
    uint32_t next_id;
    GPtrArray *streams;
} Carrier;

static void carrier_lose(Carrier *carrier, const char *cause)
{
    g_autofree char *reason = g_strconcat("the ADB link was lost: ", cause, NULL);
    pump_set_lost(carrier->pump, reason);
}

static void stream_send(Carrier *carrier, const Stream *stream, uint32_t command,
                        const uint8_t *payload, size_t size)
{
    if (!pump_loss(carrier->pump) && !stream->closed)
        adb_wire_send(carrier->wire, &(AdbMessage){command, stream->local_id, stream->remote_id,
                                                   (uint32_t)size, payload});
}

static void stream_acknowledge(Carrier *carrier, Stream *stream)
{
    const size_t waiting = stream->relay.output.size;
    if (carrier->delayed_ack && stream->unacknowledged >= waiting + CREDIT_STEP) {
        uint8_t credit[sizeof(uint32_t)];
        adb_store_u32(credit, (uint32_t)(stream->unacknowledged - waiting));
        stream->unacknowledged = waiting;
        stream_send(carrier, stream, ADB_OKAY, credit, sizeof credit);
    } else if (!carrier->delayed_ack && stream->owes_okay && waiting < WINDOW_SIZE) {
        stream->owes_okay = false;
        stream_send(carrier, stream, ADB_OKAY, NULL, 0);
    }
}

static void stream_receive_data(Carrier *carrier, Stream *stream, const AdbMessage *message)
{
    if (stream->relay.output.size > OUTPUT_LIMIT) {
        carrier_lose(carrier, "the device ignores flow control");
        return;
    }
    stream->owes_okay = true;
    /* Ahead of the copy, so that the device is already sending more meanwhile. */
    stream_acknowledge(carrier, stream);
    relay_deliver(&stream->relay, message->payload, message->size);
    stream->unacknowledged += message->size;
    stream_acknowledge(carrier, stream);
}

static void stream_receive(Carrier *carrier, Stream *stream, const AdbMessage *message)
{
    if (message->command == ADB_OKAY) {
        if (stream->remote_id == 0)
            stream->remote_id = message->arg0;
        if (!carrier->delayed_ack)
            stream->send_credit = 1;
        else if (message->size == sizeof(int32_t))
            stream->send_credit += (int32_t)adb_load_u32(message->payload);
    } else if (message->command == ADB_WRTE && !stream->closed) {
        stream_receive_data(carrier, stream, message);
    } else if (message->command == ADB_CLSE) {
        /* adbd keeps its side, while it has input to pass on, until it hears of ours. */
        if (stream->remote_id != 0)
            stream_send(carrier, stream, ADB_CLSE, NULL, 0);
        stream->closed = true;
    }
}

static void carrier_dispatch(Carrier *carrier, const AdbMessage *message)
{
    /* Before any stream, this is only the answer to a greeting of an earlier host's. */
    if ((message->command == ADB_CNXN || message->command == ADB_AUTH) && carrier->heard_streams)
        carrier_lose(carrier, "adbd started over");
    for (guint i = 0; i < carrier->streams->len; i++) {
        Stream *stream = carrier->streams->pdata[i];
        if (stream->local_id == message->arg1) {
            carrier->heard_streams = true;
            stream_receive(carrier, stream, message);
        }
    }
}

/* Returns whether more may be waiting. */
static bool carrier_receive(Carrier *carrier)
{
    for (int count = 0; !pump_loss(carrier->pump); count++) {
        if (count == MESSAGES_PER_ROUND)
            return true;
        g_autoptr(GError) error = NULL;
        AdbMessage message;
        const WireResult result = carrier->wire->ops->receive(carrier->wire, &message, &error);
        if (result == WIRE_IDLE)
            break;
        if (result == WIRE_BROKEN)
            carrier_lose(carrier, error->message);
        else if (carrier->wire->ops->backlog(carrier->wire) > BACKLOG_LIMIT)
            carrier_lose(carrier, "the device stopped reading");
        else
            carrier_dispatch(carrier, &message);
    }
    return false;
}

static void carrier_open_streams(Carrier *carrier)
{
    char *service = NULL;
    for (Channel *channel = NULL; (channel = pump_take(carrier->pump, &service));) {
        Stream *stream = g_new0(Stream, 1);
        relay_init(&stream->relay, channel, service);
        stream->local_id = carrier->next_id++;
        g_ptr_array_add(carrier->streams, stream);
        adb_wire_send(carrier->wire,
                      &(AdbMessage){ADB_OPEN, stream->local_id,
                                    carrier->delayed_ack ? WINDOW_SIZE : 0,
                                    (uint32_t)strlen(service) + 1, (const uint8_t *)service});
        g_free(service);
    }
}

static void stream_send_input(Carrier *carrier, Stream *stream)
{
    uint8_t bytes[RELAY_INPUT_SIZE];
    const size_t size =
        relay_take_input(&stream->relay, bytes, MIN(sizeof bytes, carrier->max_payload));
    if (size > 0) {
        stream->send_credit -= (int64_t)size;
        stream_send(carrier, stream, ADB_WRTE, bytes, size);
    }
}

/* Ends the stream if its time has come. */
static bool stream_settle(Carrier *carrier, Stream *stream)
{
    const char *loss = pump_loss(carrier->pump);
    const bool over = stream->closed || loss;
    if (stream->relay.abandoned && (over || stream->remote_id != 0)) {
        stream_send(carrier, stream, ADB_CLSE, NULL, 0);
        return true;
    }
    if (!over || stream->relay.output.size > 0)
        return false;
    if (stream->closed)
        loss = stream->remote_id == 0 ? "adbd refused to start the service" : NULL;
    relay_finish(&stream->relay, loss);
    return true;
}

static void stream_free(void *data)
{
    relay_clear(&((Stream *)data)->relay);
    g_free(data);
}

static void carrier_serve_channels(Carrier *carrier, GArray *fds, bool may_sleep)
{
    const bool wire_has_room = carrier->wire->ops->backlog(carrier->wire) < BACKLOG_PAUSE;
    g_array_set_size(fds, 0);
    for (guint i = 0; i < carrier->streams->len; i++) {
        const Stream *stream = carrier->streams->pdata[i];
        struct pollfd entry =
            relay_poll_fd(&stream->relay, wire_has_room && stream->send_credit > 0);
        if (stream->relay.abandoned)
            entry.fd = -1;
        g_array_append_val(fds, entry);
    }
    if (!pump_loss(carrier->pump))
        carrier->wire->ops->add_poll_fds(carrier->wire, fds);
    if (may_sleep)
        pump_wait(carrier->pump, fds);
    else
        poll(&g_array_index(fds, struct pollfd, 0), fds->len, 0);
    for (guint i = 0; i < carrier->streams->len; i++) {
        Stream *stream = carrier->streams->pdata[i];
        if (relay_handle_events(&stream->relay, g_array_index(fds, struct pollfd, i).revents))
            stream_send_input(carrier, stream);
        stream_acknowledge(carrier, stream);
    }
}

void adb_streams_loop(Pump *pump, void *connection)
{
    const AdbConnection *adb = connection;
    g_autoptr(GPtrArray) streams = g_ptr_array_new_with_free_func(stream_free);
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    Carrier carrier = {.pump = pump,
                       .wire = adb->wire,
                       .max_payload = adb->max_payload,
                       .delayed_ack = adb_has_feature(adb->features, "delayed_ack"),
                       /* Late messages for an earlier host's streams must not match ours. */
                       .next_id = (uint32_t)g_random_int_range(1, G_MAXINT32 / 2),
                       .streams = streams};
    while (!pump_is_stopping(pump)) {
        carrier_open_streams(&carrier);
        const bool more = carrier_receive(&carrier);
        for (guint i = streams->len; i-- > 0;)
            if (stream_settle(&carrier, streams->pdata[i]))
                g_ptr_array_remove_index(streams, i);
        carrier_serve_channels(&carrier, fds, !more);
    }
    /* adbd does not notice a USB host leaving, so its commands must be told. */
    for (guint i = 0; i < streams->len; i++)
        stream_send(&carrier, streams->pdata[i], ADB_CLSE, NULL, 0);
    if (!pump_loss(pump))
        adb_wire_flush(carrier.wire, deadline_in_ms(CLOSE_MS));
}
