/* Waiting for a device that is still booting. */
#pragma once

#include "host/capture/sampling.h"
#include "host/device/lease.h"

/* lease_open_device, again and again until the device is there. */
Device *waiting_open_device(const Lease *lease, const LinkTarget *target, bool root,
                            const Console *console, GError **error);

/* Returns at once unless an event needs CoreSight devices that have yet to appear. */
bool waiting_until_ready(Device *device, const Sampling *sampling, GError **error);
