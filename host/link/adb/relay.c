#include "host/link/adb/relay.h"

#include <sys/socket.h>

#include "host/link/adb/wire.h"

/* A frame is one of these, a 32-bit size and the data. */
enum {
    FRAME_STDIN,
    FRAME_STDOUT,
    FRAME_STDERR,
    FRAME_EXIT,
    FRAME_CLOSE_STDIN
};

void relay_init(Relay *relay, Channel *channel, const char *service)
{
    *relay = (Relay){.channel = channel,
                     .framed = g_str_has_prefix(service, ADB_SHELL_V2_PREFIX),
                     .exit_status = EXIT_STATUS_UNKNOWN};
}

void relay_clear(Relay *relay)
{
    outbox_clear(&relay->output);
    channel_unref(relay->channel);
}

static void deliver_part(Relay *relay, uint8_t kind, const uint8_t *bytes, size_t size)
{
    if (kind == FRAME_STDOUT)
        relay->abandoned |=
            !outbox_send(&relay->output, channel_far_end(relay->channel), bytes, size);
    else if (kind == FRAME_STDERR)
        channel_add_diagnostics(relay->channel, bytes, size);
    else if (kind == FRAME_EXIT)
        relay->exit_status = bytes[0];
}

void relay_deliver(Relay *relay, const uint8_t *bytes, size_t size)
{
    if (!relay->framed) {
        deliver_part(relay, FRAME_STDOUT, bytes, size);
        return;
    }
    for (const uint8_t *end = bytes + size; bytes < end;) {
        if (relay->frame_left > 0) {
            const uint32_t part = (uint32_t)MIN((size_t)(end - bytes), relay->frame_left);
            deliver_part(relay, relay->frame_header[0], bytes, part);
            relay->frame_left -= part;
            bytes += part;
            continue;
        }
        relay->frame_header[relay->frame_header_size++] = *bytes++;
        if (relay->frame_header_size == RELAY_FRAME_HEADER_SIZE) {
            relay->frame_left = adb_load_u32(relay->frame_header + 1);
            relay->frame_header_size = 0;
        }
    }
}

size_t relay_take_input(Relay *relay, uint8_t *bytes, size_t capacity)
{
    const size_t header_size = relay->framed ? RELAY_FRAME_HEADER_SIZE : 0;
    const ssize_t got = recv(channel_far_end(relay->channel), bytes + header_size,
                             capacity - header_size, MSG_DONTWAIT);
    if (got < 0)
        return 0;
    relay->input_ended = got == 0;
    if (relay->framed) {
        bytes[0] = got == 0 ? FRAME_CLOSE_STDIN : FRAME_STDIN;
        adb_store_u32(bytes + 1, (uint32_t)got);
    }
    return header_size + got;
}

struct pollfd relay_poll_fd(const Relay *relay, bool can_send)
{
    return (struct pollfd){.fd = channel_far_end(relay->channel),
                           .events = (short)((can_send && !relay->input_ended ? POLLIN : 0) |
                                             (relay->output.size > 0 ? POLLOUT : 0))};
}

bool relay_handle_events(Relay *relay, short events)
{
    relay->abandoned |= (events & POLLHUP) != 0;
    if (events & POLLOUT)
        relay->abandoned |= !outbox_flush(&relay->output, channel_far_end(relay->channel));
    return (events & POLLIN) && !relay->abandoned;
}

void relay_finish(Relay *relay, const char *loss)
{
    if (relay->exit_status != EXIT_STATUS_UNKNOWN || (!loss && !relay->framed))
        channel_end(relay->channel, relay->exit_status);
    else
        channel_end_lost(relay->channel, loss ? loss
                                              : "the ADB link was lost: the stream closed before "
                                                "its command ended");
}
