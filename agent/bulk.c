#include "agent/bulk.h"

#include <unistd.h>

#include "agent/system.h"
#include "proto/hash.h"
#include "proto/lz4_block.h"

enum {
    /* Large frames cost the least, but the host sees progress only in whole ones. */
    MIN_CHUNK = 32 << 10,
    QUICK_FRAME_US = 200000,
    TRIAL_SIZE = 16 << 10,
    NS_PER_US = 1000,
};

typedef struct {
    uint64_t bytes, microseconds;
} Rate;

typedef struct {
    Outbox *outbox;
    XXH3_state_t *content; /* if set, hashed in place of each frame */
    Buffer room;           /* for a chunk and its packed form, each after room for a header */
    size_t chunk_size;
    Rate written; /* by the link, in the last few frames that were not packed */
    Rate saved;   /* by the last packing */
} Sender;

static uint8_t *reserve_chunk(Sender *sender)
{
    return buffer_reserve(&sender->room, 2 * (sizeof(WireHeader) + sender->chunk_size)) +
           sizeof(WireHeader);
}

static uint64_t microseconds_since(uint64_t start_ns)
{
    return (clock_now_ns() - start_ns) / NS_PER_US;
}

static size_t pack(Sender *sender, const uint8_t *plain, size_t size, uint8_t *packed)
{
    const uint64_t start = clock_now_ns();
    const size_t packed_size = lz4_block_pack(plain, size, packed, size);
    sender->saved = (Rate){packed_size ? size - packed_size : 0, microseconds_since(start)};
    return packed_size;
}

/* It must remove bytes well faster than the link takes them, since the host has to unpack too. */
static bool does_packing_pay(const Sender *sender)
{
    return sender->saved.bytes * sender->written.microseconds >
           2 * sender->written.bytes * sender->saved.microseconds;
}

/* Zero if the chunk goes as it is. The format of a collector's files has no packed frames. */
static size_t pack_if_it_pays(Sender *sender, const uint8_t *chunk, size_t size, uint8_t *packed)
{
    if (size <= TRIAL_SIZE || !outbox_is_link(sender->outbox))
        return 0;
    if (!does_packing_pay(sender))
        pack(sender, chunk, TRIAL_SIZE, packed);
    return does_packing_pay(sender) ? pack(sender, chunk, size, packed) : 0;
}

static void send_chunk(Sender *sender, uint8_t *chunk, size_t size, int source)
{
    uint8_t *packed = chunk + sender->chunk_size + sizeof(WireHeader);
    const size_t packed_size = pack_if_it_pays(sender, chunk, size, packed);
    if (sender->content)
        XXH3_128bits_update(sender->content, chunk, size);
    uint8_t *payload = packed_size ? packed : chunk;
    const WireHeader header =
        wire_header(packed_size ? WIRE_PACKED_DATA : WIRE_DATA, sender->content ? NULL : payload,
                    packed_size ? packed_size : size);
    const uint64_t start = clock_now_ns();
    outbox_write_now(sender->outbox, header, payload, packed_size ? -1 : source);
    const uint64_t taken = microseconds_since(start);
    /* While we pack, the link empties its buffers, and so would look faster than it is. */
    if (!packed_size)
        sender->written = (Rate){size + sender->written.bytes * 3 / 4,
                                 taken + sender->written.microseconds * 3 / 4};
    const bool is_quick = taken < QUICK_FRAME_US;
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
