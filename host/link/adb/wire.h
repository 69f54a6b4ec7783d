/* ADB's messages, and the wire that carries them straight to adbd: USB or TCP. Nothing here
 * blocks but the functions that take a deadline. */
#pragma once

#include <stdint.h>

#include "host/base/error.h"

enum {
    ADB_CNXN = 0x4e584e43,
    ADB_AUTH = 0x48545541,
    ADB_OPEN = 0x4e45504f,
    ADB_OKAY = 0x59414b4f,
    ADB_WRTE = 0x45545257,
    ADB_CLSE = 0x45534c43,
    ADB_STLS = 0x534c5453,
    ADB_HEADER_SIZE = 24,
    ADB_MAX_PAYLOAD = 1 << 20,
};

typedef struct {
    uint32_t command;
    uint32_t arg0;
    uint32_t arg1;
    uint32_t size;
    const uint8_t *payload;
} AdbMessage;

typedef enum {
    WIRE_MESSAGE,
    WIRE_IDLE,
    WIRE_BROKEN
} WireResult;

typedef struct AdbWire AdbWire;

typedef struct {
    /* Queues a copy. A failure shows in a later `receive`. */
    void (*send)(AdbWire *wire, const uint8_t *header, const uint8_t *payload, size_t size);
    /* Also moves queued output along. The payload lasts until the next call. */
    WireResult (*receive)(AdbWire *wire, AdbMessage *message, GError **error);
    /* The bytes that are queued and not yet sent. */
    size_t (*backlog)(const AdbWire *wire);
    /* Appends the struct pollfd to wait on after WIRE_IDLE. */
    void (*add_poll_fds)(AdbWire *wire, GArray *fds);
    void (*free)(AdbWire *wire);
} AdbWireOps;

struct AdbWire {
    const AdbWireOps *ops;
    bool skips_checksums;
};

/* False if the bytes are no header, or announce too large a payload. */
bool adb_header_parse(const uint8_t *header, AdbMessage *message);

void adb_wire_send(AdbWire *wire, const AdbMessage *message);

/* WIRE_IDLE means that the deadline passed. */
WireResult adb_wire_await(AdbWire *wire, AdbMessage *message, int64_t deadline, GError **error);

/* Waits for queued output to leave, dropping what arrives. */
void adb_wire_flush(AdbWire *wire, int64_t deadline);

void adb_wire_free(AdbWire *wire);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AdbWire, adb_wire_free)

/* ADB's integers are little-endian, and not always aligned. */
uint32_t adb_load_u32(const void *bytes);
void adb_store_u32(void *bytes, uint32_t value);
