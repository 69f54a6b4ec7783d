#include "host/link/adb/adb.h"

#include <sys/stat.h>

#include "host/link/adb/direct.h"
#include "host/link/adb/relay.h"
#include "host/link/adb/server.h"
#include "host/link/adb/streams.h"
#include "host/link/backend.h"

enum {
    SYNC_HEADER_SIZE = 8,
    SYNC_DATA_LIMIT = 64 << 10,
    /* adbd spreads the owner's rights to everyone, so the owner must not have the right to write.
     */
    UPLOAD_MODE = S_IFREG | S_IRUSR | S_IXUSR,
    ROOT_REPLY_SECONDS = 10,
    ROOT_EXIT_MS = 2000,
    ROOT_RETURN_SECONDS = 30,
    ROOT_RETRY_MICROSECONDS = 100000,
};

typedef struct {
    Link link;
    const Console *console;
    AdbDevice *device;
    AdbConnection connection; /* through a server, only its features are set */
    Pump *pump;
} AdbLink;

static bool check_state(const AdbDevice *device, GError **error)
{
    g_autofree char *advice = adb_device_advice(device);
    return !advice || FAIL(error, STATUS_NO_DEVICE, "cannot use %s (%s): %s", device->name,
                           device->state, advice);
}

static bool adb_connect(AdbLink *link, GError **error)
{
    AdbDevice *device = link->device;
    if (device->route == ADB_ROUTE_SERVER) {
        link->connection.features = adb_server_features(device);
        return check_state(device, error);
    }
    g_autoptr(GError) failure = NULL;
    adb_direct_connect(device, link->console, &link->connection, &failure);
    if (!check_state(device, error))
        return false;
    if (failure)
        return FAIL(error, error_status(failure), "cannot reach %s: %s", device->name,
                    failure->message);
    link->pump = pump_start(adb_streams_loop, &link->connection, error);
    return link->pump != NULL;
}

static void adb_disconnect(AdbLink *link)
{
    g_clear_pointer(&link->pump, pump_stop);
    adb_connection_clear(&link->connection);
}

static Channel *open_service(AdbLink *link, const char *service, GError **error)
{
    if (link->device->route == ADB_ROUTE_SERVER)
        return adb_server_open(link->device, service, error);
    if (!link->pump)
        error_set(error, STATUS_NO_DEVICE, "%s is no longer connected", link->link.name);
    else if (strlen(service) >= link->connection.max_payload)
        error_set(error, STATUS_REFUSED, "the command is longer than the %u bytes that %s takes",
                  link->connection.max_payload, link->link.name);
    else
        return pump_request(link->pump, service, error);
    return NULL;
}

static bool call_service(AdbLink *link, const char *service, GBytes *input, int timeout_seconds,
                         CommandResult *result, GError **error)
{
    g_autoptr(Channel) channel = open_service(link, service, error);
    return channel && channel_exchange(channel, input, timeout_seconds, result, error);
}

static Channel *adb_run(Link *base, const char *command, GError **error)
{
    AdbLink *link = (AdbLink *)base;
    const char *features = link->connection.features;
    const bool framed = features && adb_has_feature(features, "shell_v2");
    /* An empty command would start an interactive shell. */
    g_autofree char *service =
        g_strconcat(framed ? ADB_SHELL_V2_PREFIX : "exec:", *command ? command : ":", NULL);
    return open_service(link, service, error);
}

/* A sync request is an id, a number, and for some ids that many bytes. */
static void sync_append(GByteArray *out, const char *id, size_t number, const void *bytes)
{
    uint8_t header[SYNC_HEADER_SIZE];
    memcpy(header, id, sizeof(uint32_t));
    adb_store_u32(header + sizeof(uint32_t), (uint32_t)number);
    g_byte_array_append(out, header, sizeof header);
    if (bytes)
        g_byte_array_append(out, bytes, (guint)number);
}

static GBytes *sync_push_requests(const char *path, GBytes *content)
{
    GByteArray *out = g_byte_array_new();
    g_autofree char *target = g_strdup_printf("%s,%d", path, UPLOAD_MODE);
    sync_append(out, "SEND", strlen(target), target);
    size_t size = 0;
    const uint8_t *bytes = g_bytes_get_data(content, &size);
    for (size_t done = 0; done < size; done += SYNC_DATA_LIMIT)
        sync_append(out, "DATA", MIN(size - done, SYNC_DATA_LIMIT), bytes + done);
    sync_append(out, "DONE", g_get_real_time() / G_USEC_PER_SEC, NULL);
    sync_append(out, "QUIT", 0, NULL);
    return g_byte_array_free_to_bytes(out);
}

static bool adb_upload(Link *base, const char *path, GBytes *content, GError **error)
{
    g_autoptr(GBytes) requests = sync_push_requests(path, content);
    g_auto(CommandResult) result = {0};
    if (!call_service((AdbLink *)base, "sync:", requests, link_upload_timeout_seconds(content),
                      &result, error))
        return false;
    const GString *reply = result.output;
    if (g_str_has_prefix(reply->str, "OKAY"))
        return true;
    if (g_str_has_prefix(reply->str, "FAIL") && reply->len >= SYNC_HEADER_SIZE)
        return FAIL(error, STATUS_REFUSED, "cannot write %s: %s", path,
                    reply->str + SYNC_HEADER_SIZE);
    return FAIL(error, STATUS_NO_DEVICE, "the ADB link was lost while writing %s", path);
}

typedef enum {
    ROOT_HELD,
    ROOT_RESTARTING,
    ROOT_FAILED
} RootReply;

static RootReply ask_for_root(AdbLink *link, GError **error)
{
    g_auto(CommandResult) result = {0};
    g_autoptr(GError) failure = NULL;
    call_service(link, "root:", NULL, ROOT_REPLY_SECONDS, &result, &failure);
    /* The link may drop right behind the reply. */
    const char *reply = result.output ? g_strstrip(result.output->str) : "";
    if (strstr(reply, "restarting"))
        return ROOT_RESTARTING;
    if (strstr(reply, "already running as root"))
        return ROOT_HELD;
    /* An adbd for Linux has no such service. If the link is gone, its next use tells. */
    error_set(error, STATUS_REFUSED, "'adb root' was refused: %s",
              failure  ? failure->message
              : *reply ? reply
                       : "no reason given");
    return ROOT_FAILED;
}

/* A server gives the returning device a new transport id. A shared serial, while one of the pair is
 * away, would name the other; the USB path cannot. */
static bool reconnect(AdbLink *link, GError **error)
{
    adb_disconnect(link);
    const AdbDevice *old = link->device;
    if (old->route == ADB_ROUTE_SERVER) {
        g_autoptr(AdbDevice) device =
            adb_devices_select(old->usb_path ? old->usb_path : old->serial, error);
        if (!device)
            return false;
        if (device->route != ADB_ROUTE_SERVER)
            return FAIL(error, STATUS_NO_DEVICE, "the adb server no longer has it");
        adb_device_free(link->device);
        link->device = g_steal_pointer(&device);
    }
    return adb_connect(link, error);
}

/* Asking again is how the new adbd is told from the old one, which lingers for a moment. */
static bool adb_restart_as_root(Link *base, GError **error)
{
    AdbLink *link = (AdbLink *)base;
    RootReply reply = ask_for_root(link, error);
    if (reply != ROOT_RESTARTING)
        return reply == ROOT_HELD;
    const int64_t deadline = deadline_in_seconds(ROOT_RETURN_SECONDS);
    g_autoptr(GError) failure = NULL;
    while (deadline_remaining_ms(deadline) > 0) {
        if (link->pump)
            pump_await_loss(link->pump, deadline_in_ms(ROOT_EXIT_MS));
        g_usleep(ROOT_RETRY_MICROSECONDS);
        g_clear_error(&failure);
        if (reconnect(link, &failure) && ask_for_root(link, &failure) == ROOT_HELD)
            return true;
    }
    return FAIL(error, STATUS_NO_DEVICE, "%s did not come back as root within %d s: %s", base->name,
                ROOT_RETURN_SECONDS, failure ? failure->message : "adbd keeps restarting");
}

static void adb_clear(Link *base)
{
    AdbLink *link = (AdbLink *)base;
    adb_disconnect(link);
    adb_device_free(link->device);
}

Link *adb_link_open(const char *selector, const Console *console, GError **error)
{
    static const LinkOps ops = {adb_run, adb_upload, adb_restart_as_root, adb_clear};
    if (!selector)
        selector = g_getenv("ANDROID_SERIAL");
    AdbDevice *device = adb_devices_select(selector && *selector ? selector : NULL, error);
    if (!device)
        return NULL;
    AdbLink *link = g_new(AdbLink, 1);
    *link = (AdbLink){
        .link = {&ops, LINK_ADB, g_strdup(device->name)}, .console = console, .device = device};
    if (adb_connect(link, error))
        return &link->link;
    link_free(&link->link);
    return NULL;
}
