/* Having a device to oneself. Its agent holds the lease, so that of a dead job frees itself. */
#pragma once

#include "host/device/device.h"

typedef enum {
    LEASE_OFF,
    LEASE_WAIT,
    LEASE_FAIL,
} LeasePolicy;

typedef struct {
    LeasePolicy policy;
    uint32_t job; /* random; two names for one device do not keep one job from itself */
} Lease;

/* device_open, and the lease until device_free. With LEASE_FAIL, a device that another job has is
 * STATUS_NO_DEVICE. */
Device *lease_open_device(const Lease *lease, const LinkTarget *target, bool root,
                          const Console *console, GError **error);
