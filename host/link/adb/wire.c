#include "host/link/adb/wire.h"

#include "host/link/io.h"

enum {
    WORD_COMMAND,
    WORD_ARG0,
    WORD_ARG1,
    WORD_SIZE,
    WORD_CHECKSUM,
    WORD_MAGIC,
    WORD_COUNT
};

uint32_t adb_load_u32(const void *bytes)
{
    uint32_t value = 0;
    memcpy(&value, bytes, sizeof value);
    return GUINT32_FROM_LE(value);
}

void adb_store_u32(void *bytes, uint32_t value)
{
    value = GUINT32_TO_LE(value);
    memcpy(bytes, &value, sizeof value);
}

bool adb_header_parse(const uint8_t *header, AdbMessage *message)
{
    uint32_t words[WORD_COUNT];
    for (size_t i = 0; i < WORD_COUNT; i++)
        words[i] = adb_load_u32(header + i * sizeof *words);
    *message = (AdbMessage){words[WORD_COMMAND], words[WORD_ARG0], words[WORD_ARG1],
                            words[WORD_SIZE], NULL};
    return words[WORD_MAGIC] == ~message->command && message->size <= ADB_MAX_PAYLOAD;
}

void adb_wire_send(AdbWire *wire, const AdbMessage *message)
{
    uint32_t checksum = 0;
    for (uint32_t i = 0; !wire->skips_checksums && i < message->size; i++)
        checksum += message->payload[i];
    const uint32_t words[WORD_COUNT] = {message->command, message->arg0, message->arg1,
                                        message->size,    checksum,      ~message->command};
    uint8_t header[ADB_HEADER_SIZE];
    for (size_t i = 0; i < WORD_COUNT; i++)
        adb_store_u32(header + i * sizeof *words, words[i]);
    wire->ops->send(wire, header, message->payload, message->size);
}

static void wait_for_wire(AdbWire *wire, int64_t deadline)
{
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    wire->ops->add_poll_fds(wire, fds);
    io_poll(&g_array_index(fds, struct pollfd, 0), fds->len, deadline);
}

WireResult adb_wire_await(AdbWire *wire, AdbMessage *message, int64_t deadline, GError **error)
{
    while (deadline_remaining_ms(deadline) > 0) {
        const WireResult result = wire->ops->receive(wire, message, error);
        if (result != WIRE_IDLE)
            return result;
        wait_for_wire(wire, deadline);
    }
    return WIRE_IDLE;
}

void adb_wire_flush(AdbWire *wire, int64_t deadline)
{
    while (deadline_remaining_ms(deadline) > 0) {
        const WireResult result = wire->ops->receive(wire, &(AdbMessage){0}, NULL);
        if (result == WIRE_BROKEN || wire->ops->backlog(wire) == 0)
            return;
        if (result == WIRE_IDLE)
            wait_for_wire(wire, deadline);
    }
}

void adb_wire_free(AdbWire *wire)
{
    if (wire)
        wire->ops->free(wire);
}
