#include "agent/bulk.h"

#include <unistd.h>

#include "agent/system.h"
#include "proto/hash.h"
#include "proto/lz4_block.h"

enum {
    /* Large frames cost the least, but the host sees progress only in whole ones. */
    MIN_CHUNK = 32 << 10,
    QUICK_FRAME_NS = 200000000,
    /* Where packing did not pay, it is tried again after this many times as long as it took. */
    TRIAL_PAUSE = 48,
    MIN_PACKED_SIZE = 4 << 10,
    NS_PER_US = 1000,
};

/* Of the last few frames. */
typedef struct {
    uint64_t bytes, microseconds;
} Rate;

typedef struct {
    Outbox *outbox;
    XXH3_state_t *content; /* if set, hashed in place of each frame */
    Buffer room;           /* for a chunk and its packed form, each after room for a header */
    size_t chunk_size;
    uint64_t next_trial_ns;
    Rate written, saved; /* by the link, and by packing */
} Sender;

static uint8_t *reserve_chunk(Sender *sender)
{
    return buffer_reserve(&sender->room, 2 * (sizeof(WireHeader) + sender->chunk_size)) +
           sizeof(WireHeader);
}

static void add_to_rate(Rate *rate, size_t bytes, uint64_t since_ns)
{
    const uint64_t microseconds = (clock_now_ns() - since_ns) / NS_PER_US;
    rate->bytes += bytes - rate->bytes / 4;
    rate->microseconds += microseconds - rate->microseconds / 4;
}

/* Packing pays if it removes bytes faster than the link takes them. */
static bool is_worth_packing(const Sender *sender)
{
    return clock_now_ns() >= sender->next_trial_ns ||
           sender->saved.bytes * sender->written.microseconds >
               sender->written.bytes * sender->saved.microseconds;
}

static void send_chunk(Sender *sender, uint8_t *chunk, size_t size, int source)
{
    uint8_t *packed = chunk + sender->chunk_size + sizeof(WireHeader);
    size_t packed_size = 0;
    /* The format of a collector's files has no packed frames. */
    if (size >= MIN_PACKED_SIZE && is_worth_packing(sender) && outbox_is_link(sender->outbox)) {
        const uint64_t start = clock_now_ns();
        packed_size = lz4_block_pack(chunk, size, packed, size);
        add_to_rate(&sender->saved, packed_size ? size - packed_size : 0, start);
        sender->next_trial_ns = start + TRIAL_PAUSE * (clock_now_ns() - start);
    }
    if (sender->content)
        XXH3_128bits_update(sender->content, chunk, size);
    uint8_t *payload = packed_size ? packed : chunk;
    const WireHeader header =
        wire_header(packed_size ? WIRE_PACKED_DATA : WIRE_DATA, sender->content ? NULL : payload,
                    packed_size ? packed_size : size);
    const uint64_t start = clock_now_ns();
    outbox_write_now(sender->outbox, header, payload, packed_size ? -1 : source);
    /* While we pack, the link empties its buffers, and so would look faster than it is. */
    if (!packed_size)
        add_to_rate(&sender->written, size, start);
    const bool is_quick = clock_now_ns() - start < QUICK_FRAME_NS;
    if (is_quick && sender->chunk_size < WIRE_MAX_DATA)
        sender->chunk_size *= 2;
    else if (!is_quick && sender->chunk_size > MIN_CHUNK)
        sender->chunk_size /= 2;
}

void bulk_send_data(Outbox *outbox, Cursor data)
{
    Sender sender = {outbox, .chunk_size = MIN_CHUNK};
    while (cursor_left(&data)) {
        const size_t size =
            cursor_left(&data) < sender.chunk_size ? cursor_left(&data) : sender.chunk_size;
        uint8_t *chunk = reserve_chunk(&sender);
        cursor_read(&data, chunk, size);
        send_chunk(&sender, chunk, size, -1);
    }
    buffer_clear(&sender.room);
}

static bool send_file(Outbox *outbox, int fd, XXH3_state_t *content)
{
    Sender sender = {outbox, content, .chunk_size = MIN_CHUNK};
    ssize_t length;
    while ((length = read(fd, reserve_chunk(&sender), sender.chunk_size)) > 0)
        send_chunk(&sender, reserve_chunk(&sender), (size_t)length, content ? fd : -1);
    buffer_clear(&sender.room);
    return length == 0;
}

bool bulk_send_file(Outbox *outbox, int fd)
{
    return send_file(outbox, fd, NULL);
}

bool bulk_send_hashed_file(Outbox *outbox, int fd, Identity *content)
{
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    outbox_widen(outbox);
    const bool sent = send_file(outbox, fd, &state);
    *content = identity_from_hashed(&state);
    return sent;
}
