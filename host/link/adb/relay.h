/* Joins one ADB stream to a channel. A shell_v2 stream is made of frames, which carry stdout,
 * stderr and the exit status apart; any other is plain bytes. */
#pragma once

#include "host/link/channel.h"
#include "host/link/io.h"

#define ADB_SHELL_V2_PREFIX "shell,v2,raw:"

enum {
    RELAY_FRAME_HEADER_SIZE = 5,
    RELAY_INPUT_SIZE = 64 << 10
};

typedef struct {
    Channel *channel;
    bool framed;
    Outbox output;
    uint8_t frame_header[RELAY_FRAME_HEADER_SIZE];
    size_t frame_header_size;
    uint32_t frame_left;
    int exit_status;
    bool input_ended;
    bool abandoned; /* the user freed the channel */
} Relay;

/* Takes over a reference to the channel. */
void relay_init(Relay *relay, Channel *channel, const char *service);
void relay_clear(Relay *relay);

/* Passes on bytes from the device. What the user has no room for waits in `output`. */
void relay_deliver(Relay *relay, const uint8_t *bytes, size_t size);

/* Returns how many bytes for the device it put in `bytes`. */
size_t relay_take_input(Relay *relay, uint8_t *bytes, size_t capacity);

struct pollfd relay_poll_fd(const Relay *relay, bool can_send);

/* Acts on what that poll reported, and returns whether there is input to take. */
bool relay_handle_events(Relay *relay, short events);

/* For when the stream has closed and `output` is empty. `loss` is why the link went, or NULL. */
void relay_finish(Relay *relay, const char *loss);
