/* One AdbDevice. */
#include "host/link/adb/devices.h"

AdbDevice *adb_device_copy(const AdbDevice *device)
{
    AdbDevice *copy = g_new(AdbDevice, 1);
    *copy = (AdbDevice){
        .name = g_strdup(device->name),
        .serial = g_strdup(device->serial),
        .state = g_strdup(device->state),
        .model = g_strdup(device->model),
        .usb_path = g_strdup(device->usb_path),
        .usb_vendor_id = g_strdup(device->usb_vendor_id),
        .transport_id = g_strdup(device->transport_id),
        .route = device->route,
    };
    return copy;
}

void adb_device_free(AdbDevice *device)
{
    if (!device)
        return;
    g_free(device->name);
    g_free(device->serial);
    g_free(device->state);
    g_free(device->model);
    g_free(device->usb_path);
    g_free(device->usb_vendor_id);
    g_free(device->transport_id);
    g_free(device);
}

void adb_device_set_state(AdbDevice *device, const char *state)
{
    g_free(device->state);
    device->state = g_strdup(state);
}

static char *udev_advice(const AdbDevice *device)
{
    return g_strdup_printf(
        "this user may not open its USB node; put the line SUBSYSTEM==\"usb\", "
        "ATTR{idVendor}==\"%s\", TAG+=\"uaccess\", GROUP=\"plugdev\", MODE=\"0660\" in "
        "/etc/udev/rules.d/51-android.rules, join the group plugdev, and plug it in again",
        device->usb_vendor_id ? device->usb_vendor_id : "VENDOR");
}

char *adb_device_advice(const AdbDevice *device)
{
    static const char *const advice[][2] = {
        {ADB_STATE_READY, NULL},
        {"recovery", NULL},
        {ADB_STATE_UNAUTHORIZED,
         "it does not trust this computer yet; unlock it and accept \"Allow USB debugging?\" when "
         "devprof or adb connects, or name a key that it trusts in ADB_VENDOR_KEYS"},
        {ADB_STATE_OFFLINE, "its adbd does not answer; connect it again, or turn USB debugging off "
                            "and on"},
        {ADB_STATE_BUSY, "another program holds its USB interface; let the other devprof finish, "
                         "or point ADB_SERVER_SOCKET at the adb server that has it"},
        {"connecting", "the adb server is still connecting to it; try again in a moment"},
        {"authorizing", "the adb server is still connecting to it; try again in a moment"},
    };
    if (!device->state)
        return NULL;
    if (g_str_equal(device->state, ADB_STATE_DENIED))
        return udev_advice(device);
    for (size_t i = 0; i < G_N_ELEMENTS(advice); i++)
        if (g_str_equal(device->state, advice[i][0]))
            return g_strdup(advice[i][1]);
    return g_strdup("it offers no shell in this state; boot it normally");
}

const char *adb_route_name(AdbRoute route)
{
    static const char *const names[] = {
        [ADB_ROUTE_SERVER] = "server", [ADB_ROUTE_USB] = "usb", [ADB_ROUTE_TCP] = "tcp"};
    return names[route];
}
