#include "host/link/adb/usb_scan.h"

#include <stdbool.h>

#define USB_DEVICES "/sys/bus/usb/devices"

/* Never NULL. */
static char *read_attribute(const char *entry, const char *attribute)
{
    g_autofree char *path = g_build_filename(USB_DEVICES, entry, attribute, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : g_strdup("");
}

static int read_number(const char *entry, const char *attribute, guint base)
{
    g_autofree char *text = read_attribute(entry, attribute);
    return (int)g_ascii_strtoull(text, NULL, base);
}

/* The vendor-specific class, or the debug class that some x86 devices use. */
static bool is_adb_interface(const char *entry)
{
    g_autofree char *alias = read_attribute(entry, "modalias");
    return strstr(alias, "icFFisc42ip01") || strstr(alias, "icDCisc02ip01");
}

static void usb_port_free(void *data)
{
    UsbPort *port = data;
    g_free(port->path);
    g_free(port->node);
    g_free(port->serial);
    g_free(port->product);
    g_free(port->vendor_id);
    g_free(port);
}

/* An interface's entry is its device's, a colon and more. */
static UsbPort *usb_port_read(const char *interface)
{
    g_autofree char *device = g_strndup(interface, strcspn(interface, ":"));
    UsbPort *port = g_new(UsbPort, 1);
    *port = (UsbPort){
        .path = g_strconcat("usb:", device, NULL),
        .node = g_strdup_printf("/dev/bus/usb/%03d/%03d", read_number(device, "busnum", 10),
                                read_number(device, "devnum", 10)),
        .serial = read_attribute(device, "serial"),
        .product = read_attribute(device, "product"),
        .vendor_id = read_attribute(device, "idVendor"),
        .interface = read_number(interface, "bInterfaceNumber", 16),
    };
    return port;
}

GPtrArray *usb_scan(void)
{
    GPtrArray *ports = g_ptr_array_new_with_free_func(usb_port_free);
    g_autoptr(GDir) folder = g_dir_open(USB_DEVICES, 0, NULL);
    for (const char *entry = NULL; folder && (entry = g_dir_read_name(folder));)
        if (strchr(entry, ':') && is_adb_interface(entry))
            g_ptr_array_add(ports, usb_port_read(entry));
    return ports;
}
