/* A running adb server, found as adb finds it. devprof never starts or stops one. */
#pragma once

#include "host/link/adb/devices.h"
#include "host/link/link.h"

/* Appends the server's devices, unnamed. That none runs on this machine is no error. `remote` tells
 * whether the user named one elsewhere. */
bool adb_server_list(GPtrArray *devices, bool *remote, GError **error);

/* The device's comma-separated features, for g_free. Old servers know of none. */
char *adb_server_features(const AdbDevice *device);

Channel *adb_server_open(const AdbDevice *device, const char *service, GError **error);
