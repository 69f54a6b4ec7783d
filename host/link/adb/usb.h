/* The wire to adbd over USB. */
#pragma once

#include "host/link/adb/usb_scan.h"
#include "host/link/adb/wire.h"

typedef enum {
    USB_OPENED,
    USB_DENIED,
    USB_BUSY,
    USB_FAILED,
} UsbOutcome;

/* Claims the interface, and drops what adbd had queued for an earlier host. With `reset`, resets
 * the device first, which frees an adbd that was left in the middle of a message. */
UsbOutcome adb_usb_open(const UsbPort *port, bool reset, AdbWire **wire, GError **error);
