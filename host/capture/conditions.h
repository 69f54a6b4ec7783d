/* What bears on a measurement besides the program: CPU frequency, its governor, and heat. */
#pragma once

#include "host/device/device.h"

/* Holds every cpufreq policy at `governor` until the device's settings are restored. */
bool conditions_set_governor(Device *device, const char *governor, GError **error);

/* Adds "Label: value" lines for what the device shows. `moment` is "start" or "end". */
void conditions_describe(Session *session, const char *moment, GPtrArray *facts);
