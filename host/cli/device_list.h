/* The devices that flags and --devices files name. */
#pragma once

#include "host/cli/cli.h"
#include "host/fleet/roster.h"

/* Adds each device that the flags name. */
bool device_list_add_flags(Roster *roster, const DeviceFlags *flags, GError **error);

/* Adds the device of each line: a serial, or device flags. `common` gives --root and --ssh-option
 * to all of them. */
bool device_list_add_file(Roster *roster, const char *path, const DeviceFlags *common,
                          GError **error);

guint device_flags_count(const DeviceFlags *flags);
