/* The wire to an adbd that listens on TCP. */
#pragma once

#include "host/link/adb/wire.h"

/* `address` is HOST:PORT. */
AdbWire *adb_tcp_open(const char *address, GError **error);

bool adb_is_tcp_address(const char *text);
