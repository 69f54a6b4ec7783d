#include "host/link/adb/devices.h"

#include "host/link/adb/direct.h"
#include "host/link/adb/server.h"
#include "host/link/adb/tcp.h"
#include "host/link/adb/usb_scan.h"
#include "host/link/io.h"

#define TRANSPORT_PREFIX "transport:"

/* Returns whether the server lists the port's device. */
static bool match_with_server(GPtrArray *devices, const UsbPort *port)
{
    bool listed = false;
    for (guint i = 0; i < devices->len; i++) {
        AdbDevice *device = devices->pdata[i];
        if (device->route != ADB_ROUTE_SERVER ||
            (*port->serial ? !g_str_equal(device->serial, port->serial)
                           : g_strcmp0(device->usb_path, port->path) != 0))
            continue;
        listed = true;
        if (!device->usb_vendor_id)
            device->usb_vendor_id = g_strdup(port->vendor_id);
    }
    return listed;
}

static void add_usb_devices(GPtrArray *devices)
{
    g_autoptr(GPtrArray) ports = usb_scan();
    for (guint i = 0; i < ports->len; i++) {
        const UsbPort *port = ports->pdata[i];
        const AdbDevice device = {.serial = *port->serial ? port->serial : port->path,
                                  .model = *port->product ? port->product : NULL,
                                  .usb_path = port->path,
                                  .usb_vendor_id = port->vendor_id,
                                  .route = ADB_ROUTE_USB};
        if (!match_with_server(devices, port))
            g_ptr_array_add(devices, adb_device_copy(&device));
    }
}

/* The name that tells the device from another with its serial. */
static char *full_name(const AdbDevice *device)
{
    if (device->usb_path)
        return g_strconcat(device->serial, "@", device->usb_path, NULL);
    return device->transport_id
               ? g_strconcat(device->serial, "@" TRANSPORT_PREFIX, device->transport_id, NULL)
               : g_strdup(device->serial);
}

static void assign_name(AdbDevice *device, const GPtrArray *devices)
{
    unsigned sharing = 0;
    for (guint i = 0; i < devices->len; i++)
        sharing += g_str_equal(((AdbDevice *)devices->pdata[i])->serial, device->serial);
    device->name = sharing > 1 ? full_name(device) : g_strdup(device->serial);
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp((*(AdbDevice *const *)left)->name, (*(AdbDevice *const *)right)->name);
}

static void *probe_one(void *device)
{
    adb_direct_probe(device);
    return NULL;
}

static void probe_all(GPtrArray *devices)
{
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    for (guint i = 0; i < devices->len; i++)
        if (((AdbDevice *)devices->pdata[i])->route == ADB_ROUTE_USB)
            g_ptr_array_add(threads, io_thread_new("probe", probe_one, devices->pdata[i]));
    for (guint i = 0; i < threads->len; i++)
        g_thread_join(threads->pdata[i]);
}

GPtrArray *adb_devices_list(bool probe, GError **error)
{
    g_autoptr(GPtrArray) devices = g_ptr_array_new_with_free_func((GDestroyNotify)adb_device_free);
    bool remote = false;
    if (!adb_server_list(devices, &remote, error))
        return NULL;
    if (!remote)
        add_usb_devices(devices);
    for (guint i = 0; i < devices->len; i++)
        assign_name(devices->pdata[i], devices);
    g_ptr_array_sort(devices, compare_names);
    if (probe)
        probe_all(devices);
    return g_steal_pointer(&devices);
}

static bool is_selected(const AdbDevice *device, const char *selector)
{
    g_autofree char *name = full_name(device);
    return !selector || g_str_equal(selector, device->serial) || g_str_equal(selector, name) ||
           g_strcmp0(selector, device->usb_path) == 0 ||
           (g_str_has_prefix(selector, TRANSPORT_PREFIX) &&
            g_strcmp0(selector + strlen(TRANSPORT_PREFIX), device->transport_id) == 0);
}

static char *describe_choices(const GPtrArray *devices)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < devices->len; i++) {
        const AdbDevice *device = devices->pdata[i];
        g_string_append_printf(text, "\n--serial %s", device->name);
        if (device->transport_id && !g_str_equal(device->name, device->serial))
            g_string_append_printf(text, " or " TRANSPORT_PREFIX "%s", device->transport_id);
        if (device->model)
            g_string_append_printf(text, " (%s)", device->model);
    }
    return g_string_free(text, FALSE);
}

static void explain_choice(const GPtrArray *all, const GPtrArray *matches, const char *selector,
                           GError **error)
{
    g_autofree char *choices = describe_choices(matches->len > 0 ? matches : all);
    if (matches->len > 0 && selector)
        error_set(error, STATUS_NO_DEVICE, "%u devices share the serial %s; choose one:%s",
                  matches->len, selector, choices);
    else if (matches->len > 0)
        error_set(error, STATUS_NO_DEVICE, "%u devices are attached; choose one:%s", matches->len,
                  choices);
    else if (all->len > 0)
        error_set(error, STATUS_NO_DEVICE, "no device '%s' is attached; there is:%s", selector,
                  choices);
    else if (selector)
        error_set(error, STATUS_NO_DEVICE,
                  "no device '%s' is attached, nor any other; check the cable and that USB "
                  "debugging is on",
                  selector);
    else
        error_set(error, STATUS_NO_DEVICE,
                  "no ADB device is attached; plug one in with USB debugging on, or give "
                  "--serial HOST:PORT, --ssh, --via or --local");
}

static bool names_tcp_device(const char *selector)
{
    return selector && adb_is_tcp_address(selector) && !strchr(selector, '@') &&
           !g_str_has_prefix(selector, TRANSPORT_PREFIX) && !g_str_has_prefix(selector, "usb:");
}

AdbDevice *adb_devices_select(const char *selector, GError **error)
{
    g_autoptr(GPtrArray) all = adb_devices_list(false, error);
    if (!all)
        return NULL;
    g_autoptr(GPtrArray) matches = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++)
        if (is_selected(all->pdata[i], selector))
            g_ptr_array_add(matches, all->pdata[i]);
    if (matches->len == 1)
        return adb_device_copy(matches->pdata[0]);
    if (matches->len == 0 && names_tcp_device(selector))
        return adb_device_copy(&(AdbDevice){
            .name = (char *)selector, .serial = (char *)selector, .route = ADB_ROUTE_TCP});
    explain_choice(all, matches, selector, error);
    return NULL;
}
