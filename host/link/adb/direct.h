/* Connecting to adbd with no server between: the wire, the greeting and authentication. */
#pragma once

#include "host/base/console.h"
#include "host/link/adb/devices.h"
#include "host/link/adb/wire.h"

typedef struct {
    AdbWire *wire;
    uint32_t max_payload;
    char *features; /* comma-separated */
} AdbConnection;

/* Sets the device's state and model, on failure too. Waits for the user to accept the key. */
bool adb_direct_connect(AdbDevice *device, const Console *console, AdbConnection *connection,
                        GError **error);
void adb_connection_clear(AdbConnection *connection);

/* Learns the state and model, without prompting on the device or resetting it. */
void adb_direct_probe(AdbDevice *device);

bool adb_has_feature(const char *features, const char *feature);
