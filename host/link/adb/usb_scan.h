/* Finds ADB interfaces in sysfs. That opens no device, so it is quick, needs no rights, and cannot
 * disturb one that another program is using. */
#pragma once

#include <glib.h>

typedef struct {
    char *path; /* "usb:1-2.3", as adb spells it */
    char *node; /* under /dev/bus/usb */
    char *serial;
    char *product;
    char *vendor_id;
    int interface;
} UsbPort;

/* An array of UsbPort that owns them. */
GPtrArray *usb_scan(void);
