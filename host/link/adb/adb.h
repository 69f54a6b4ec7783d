/* The ADB link: through a running server, else straight to adbd over USB or TCP. */
#pragma once

#include "host/link/link.h"

/* `selector` is as for adb_devices_select; NULL defers to $ANDROID_SERIAL. */
Link *adb_link_open(const char *selector, const Console *console, GError **error);
