/* The ADB devices that are attached: those of a running adb server, and those on USB that it does
 * not have. */
#pragma once

#include "host/base/error.h"

typedef enum {
    ADB_ROUTE_SERVER,
    ADB_ROUTE_USB,
    ADB_ROUTE_TCP
} AdbRoute;

/* States, in adb's words but for "busy". A server may report others, such as "bootloader". */
#define ADB_STATE_READY "device"
#define ADB_STATE_OFFLINE "offline"
#define ADB_STATE_UNAUTHORIZED "unauthorized"
#define ADB_STATE_DENIED "no permissions"
#define ADB_STATE_BUSY "busy"

/* All of the text is untrusted. What is not known is NULL. */
typedef struct {
    char *name; /* selects it as LinkTarget.serial: the serial, or SERIAL@PLACE if that is shared */
    char *serial;
    char *state;
    char *model;
    char *usb_path; /* "usb:1-2" */
    char *usb_vendor_id;
    char *transport_id;
    AdbRoute route;
} AdbDevice;

/* An array of AdbDevice that owns them, sorted by name. A device on direct USB has a state only
 * with `probe`, which connects to it briefly unless another program is using it. */
GPtrArray *adb_devices_list(bool probe, GError **error);

/* The one device that `selector` names: by name, serial, USB path, "transport:ID" or HOST:PORT.
 * NULL stands for the only one attached. */
AdbDevice *adb_devices_select(const char *selector, GError **error);

AdbDevice *adb_device_copy(const AdbDevice *device);
void adb_device_free(AdbDevice *device);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AdbDevice, adb_device_free)

void adb_device_set_state(AdbDevice *device, const char *state);

/* What keeps the device from being used and what to do, for g_free; NULL if nothing does. */
char *adb_device_advice(const AdbDevice *device);

/* "server", "usb" or "tcp". */
const char *adb_route_name(AdbRoute route);
