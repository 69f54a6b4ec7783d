#include "host/device/lease.h"

#include "host/link/adb/devices.h"

enum {
    SHORTEST_PAUSE_US = 20000,
    LONGEST_PAUSE_US = 200000,
    /* Jobs that ask at the same moment may all be refused at first. */
    ATTEMPTS_BEFORE_BUSY = 3,
};

/* Whether to ask again, after a pause. */
static bool keeps_asking(const Lease *lease, unsigned attempt, const char *reason,
                         const Console *console, GError **error)
{
    if (attempt == ATTEMPTS_BEFORE_BUSY && lease->policy == LEASE_FAIL)
        return FAIL(error, STATUS_NO_DEVICE, "%s; try later, or use --lease wait", reason);
    if (attempt == ATTEMPTS_BEFORE_BUSY)
        console_notice(console, "waiting: %s", reason);
    g_usleep((gulong)g_random_int_range(SHORTEST_PAUSE_US, LONGEST_PAUSE_US));
    return true;
}

static bool take(const Lease *lease, Device *device, GError **error)
{
    AUTO_BUFFER request = {0};
    buffer_u32(&request, lease->job);
    for (unsigned attempt = 1;; attempt++) {
        Cursor reply;
        if (!session_request(device->session, WIRE_LEASE, &request, NULL, &reply, error))
            return false;
        const int32_t holder = (int32_t)cursor_u32(&reply);
        if (!holder)
            return true;
        g_autofree char *agent = g_strdup_printf(", whose agent there is process %d", holder);
        g_autofree char *reason = g_strdup_printf("%s is leased to another job%s",
                                                  link_name(device->link), holder > 0 ? agent : "");
        if (!keeps_asking(lease, attempt, reason, device->console, error))
            return false;
    }
}

/* Without an adb server, the other job also has the USB interface to itself. */
static bool is_usb_busy(const GError *failure)
{
    g_autofree char *advice = adb_device_advice(&(AdbDevice){.state = (char[]){ADB_STATE_BUSY}});
    return strstr(failure->message, advice) != NULL;
}

static Device *open_and_take(const Lease *lease, const LinkTarget *target, bool root,
                             const Console *console, GError **error)
{
    for (unsigned attempt = ATTEMPTS_BEFORE_BUSY;; attempt++) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(Device) device = device_open(target, root, console, &failure);
        if (device && take(lease, device, &failure))
            return g_steal_pointer(&device);
        if (lease->policy != LEASE_WAIT || !is_usb_busy(failure)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        keeps_asking(lease, attempt, failure->message, console, NULL);
    }
}

Device *lease_open_device(const Lease *lease, const LinkTarget *target, bool root,
                          const Console *console, GError **error)
{
    if (lease->policy == LEASE_OFF)
        return device_open(target, root, console, error);
    /* Gaining root may restart adbd, which would cut off the job that has the lease. */
    Device *device = open_and_take(lease, target, false, console, error);
    if (!device || !root || device_info(device)->numbers.uid == 0)
        return device;
    device_free(device);
    return open_and_take(lease, target, true, console, error);
}
