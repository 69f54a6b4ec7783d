#include "host/link/adb/direct.h"

#include "host/link/adb/keys.h"
#include "host/link/adb/tcp.h"
#include "host/link/adb/usb.h"
#include "host/link/io.h"

#define BANNER "host::features=shell_v2,delayed_ack"

enum {
    VERSION_WITHOUT_CHECKSUMS = 0x01000001,
    MIN_PAYLOAD = 1024,
    AUTH_TOKEN = 1,
    AUTH_SIGNATURE = 2,
    AUTH_PUBLIC_KEY = 3,
    USB_REPLY_SECONDS = 3,
    REPLY_SECONDS = 10,
    PROMPT_SECONDS = 60,
    USB_BUSY_SECONDS = 2,
    USB_RETURN_SECONDS = 8, /* for adbd to rebuild its interface */
    USB_RETRY_INTERVAL_MICROSECONDS = 50000,
};

typedef enum {
    ATTEMPT_CONNECTED,
    ATTEMPT_SILENT,
    ATTEMPT_BUSY,
    ATTEMPT_BROKEN,
    ATTEMPT_FAILED,
} Attempt;

typedef struct {
    AdbDevice *device;
    AdbConnection *connection;
    const Console *console;
    bool probing;
    int64_t deadline;
    GPtrArray *keys;
    guint tokens; /* answered so far */
} Greeting;

bool adb_has_feature(const char *features, const char *feature)
{
    g_auto(GStrv) names = g_strsplit(features, ",", -1);
    return g_strv_contains((const char *const *)names, feature);
}

/* A banner is "STATE::key=value;key=value". */
static char *banner_value(const char *banner, const char *key)
{
    g_auto(GStrv) fields = g_strsplit_set(banner, ":;", -1);
    for (char **field = fields; *field; field++)
        if (g_str_has_prefix(*field, key))
            return g_strdup(*field + strlen(key));
    return NULL;
}

static bool accept_banner(Greeting *greeting, const AdbMessage *message, GError **error)
{
    if (message->arg1 < MIN_PAYLOAD)
        return FAIL(error, STATUS_NO_DEVICE, "its adbd takes messages of only %u bytes",
                    message->arg1);
    g_autofree char *banner = g_strndup((const char *)message->payload, message->size);
    g_autofree char *state = g_strndup(banner, strcspn(banner, ":"));
    AdbDevice *device = greeting->device;
    adb_device_set_state(device, state);
    g_autofree char *model = banner_value(banner, "ro.product.model=");
    if (model && *model) {
        g_free(device->model);
        device->model = g_steal_pointer(&model);
    }
    AdbConnection *connection = greeting->connection;
    char *features = banner_value(banner, "features=");
    connection->features = features ? features : g_strdup("");
    connection->max_payload = MIN(message->arg1, ADB_MAX_PAYLOAD);
    connection->wire->skips_checksums = message->arg0 >= VERSION_WITHOUT_CHECKSUMS;
    return true;
}

static void offer_public_key(Greeting *greeting)
{
    g_autofree char *text = adb_keys_public_text(greeting->keys);
    adb_wire_send(greeting->connection->wire,
                  &(AdbMessage){ADB_AUTH, AUTH_PUBLIC_KEY, 0, (uint32_t)strlen(text) + 1,
                                (const uint8_t *)text});
    console_notice(greeting->console,
                   "unlock %s and accept \"Allow USB debugging?\"; waiting up to %d s",
                   greeting->device->name, PROMPT_SECONDS);
    greeting->deadline = deadline_in_seconds(PROMPT_SECONDS);
}

/* Each rejected signature brings a new token. When the keys run out, the user is asked. */
static bool answer_token(Greeting *greeting, const uint8_t *token, GError **error)
{
    if (!greeting->keys && !(greeting->keys = adb_keys_load(error)))
        return false;
    const guint turn = greeting->tokens++;
    if (turn < greeting->keys->len) {
        uint8_t signature[ADB_SIGNATURE_SIZE];
        if (!adb_keys_sign(greeting->keys, turn, token, signature))
            return FAIL(error, STATUS_FAILED, "cannot sign with the ADB key");
        adb_wire_send(greeting->connection->wire,
                      &(AdbMessage){ADB_AUTH, AUTH_SIGNATURE, 0, sizeof signature, signature});
        greeting->deadline = deadline_in_seconds(REPLY_SECONDS);
        return true;
    }
    adb_device_set_state(greeting->device, ADB_STATE_UNAUTHORIZED);
    if (greeting->probing)
        return FAIL(error, STATUS_NO_DEVICE, "it knows none of the keys");
    if (turn == greeting->keys->len)
        offer_public_key(greeting);
    return true;
}

static Attempt greet(Greeting *greeting, int reply_seconds, GError **error)
{
    AdbWire *wire = greeting->connection->wire;
    greeting->tokens = 0;
    greeting->deadline = deadline_in_seconds(reply_seconds);
    adb_wire_send(wire, &(AdbMessage){ADB_CNXN, VERSION_WITHOUT_CHECKSUMS, ADB_MAX_PAYLOAD,
                                      sizeof BANNER - 1, (const uint8_t *)BANNER});
    AdbMessage message;
    WireResult result = WIRE_IDLE;
    while ((result = adb_wire_await(wire, &message, greeting->deadline, error)) == WIRE_MESSAGE) {
        if (message.command == ADB_CNXN)
            return accept_banner(greeting, &message, error) ? ATTEMPT_CONNECTED : ATTEMPT_FAILED;
        if (message.command == ADB_STLS) {
            error_set(error, STATUS_NO_DEVICE,
                      "it uses wireless debugging, which goes through an adb server; run 'adb "
                      "pair' and 'adb connect' first");
            return ATTEMPT_FAILED;
        }
        if (message.command == ADB_AUTH && message.arg0 == AUTH_TOKEN &&
            message.size == ADB_TOKEN_SIZE && !answer_token(greeting, message.payload, error))
            return ATTEMPT_FAILED;
    }
    if (result == WIRE_IDLE && !greeting->device->state)
        adb_device_set_state(greeting->device, ADB_STATE_OFFLINE);
    if (result == WIRE_IDLE)
        error_set(error, STATUS_NO_DEVICE, "it does not answer");
    if (greeting->tokens > 0)
        return ATTEMPT_FAILED;
    return result == WIRE_IDLE ? ATTEMPT_SILENT : ATTEMPT_BROKEN;
}

/* The device is looked up anew each time, since a restart of adbd gives it another node. */
static Attempt attempt_usb(Greeting *greeting, bool reset, GError **error)
{
    AdbDevice *device = greeting->device;
    g_autoptr(GPtrArray) ports = usb_scan();
    for (guint i = 0; i < ports->len; i++) {
        const UsbPort *port = ports->pdata[i];
        if (!g_str_equal(port->path, device->usb_path) ||
            (*port->serial && !g_str_equal(port->serial, device->serial)))
            continue;
        const UsbOutcome outcome = adb_usb_open(port, reset, &greeting->connection->wire, error);
        if (outcome == USB_OPENED)
            return greet(greeting, USB_REPLY_SECONDS, error);
        if (outcome == USB_FAILED)
            return ATTEMPT_BROKEN;
        adb_device_set_state(device, outcome == USB_BUSY ? ADB_STATE_BUSY : ADB_STATE_DENIED);
        return outcome == USB_BUSY ? ATTEMPT_BUSY : ATTEMPT_FAILED;
    }
    error_set(error, STATUS_NO_DEVICE, "it was unplugged");
    return ATTEMPT_BROKEN;
}

/* For how long after the start an outcome is worth another attempt. */
static int patience_seconds(const Greeting *greeting, Attempt attempt)
{
    if (attempt == ATTEMPT_BROKEN)
        return greeting->probing ? USB_BUSY_SECONDS : USB_RETURN_SECONDS;
    /* Whoever has the interface may only be probing it, or closing. */
    return attempt == ATTEMPT_BUSY && !greeting->probing ? USB_BUSY_SECONDS : 0;
}

static bool connect_usb(Greeting *greeting, GError **error)
{
    int64_t start = g_get_monotonic_time();
    bool may_reset = !greeting->probing;
    for (bool reset = false;;) {
        g_autoptr(GError) failure = NULL;
        adb_device_set_state(greeting->device, NULL);
        const Attempt attempt = attempt_usb(greeting, reset, &failure);
        if (attempt == ATTEMPT_CONNECTED)
            return true;
        adb_connection_clear(greeting->connection);
        const int64_t deadline = start + patience_seconds(greeting, attempt) * G_TIME_SPAN_SECOND;
        reset = attempt == ATTEMPT_SILENT && may_reset;
        if (reset) {
            may_reset = false;
            start = g_get_monotonic_time();
        } else if (deadline_remaining_ms(deadline) > 0) {
            g_usleep(USB_RETRY_INTERVAL_MICROSECONDS);
        } else {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
    }
}

static bool connect_tcp(Greeting *greeting, GError **error)
{
    adb_device_set_state(greeting->device, NULL);
    greeting->connection->wire = adb_tcp_open(greeting->device->serial, error);
    return greeting->connection->wire && greet(greeting, REPLY_SECONDS, error) == ATTEMPT_CONNECTED;
}

static bool establish(Greeting *greeting, GError **error)
{
    const bool connected = greeting->device->route == ADB_ROUTE_USB ? connect_usb(greeting, error)
                                                                    : connect_tcp(greeting, error);
    g_clear_pointer(&greeting->keys, g_ptr_array_unref);
    if (!connected)
        adb_connection_clear(greeting->connection);
    return connected;
}

bool adb_direct_connect(AdbDevice *device, const Console *console, AdbConnection *connection,
                        GError **error)
{
    return establish(&(Greeting){.device = device, .connection = connection, .console = console},
                     error);
}

void adb_direct_probe(AdbDevice *device)
{
    AdbConnection connection = {0};
    establish(&(Greeting){.device = device, .connection = &connection, .probing = true}, NULL);
    adb_connection_clear(&connection);
    if (!device->state)
        adb_device_set_state(device, ADB_STATE_OFFLINE);
}

void adb_connection_clear(AdbConnection *connection)
{
    adb_wire_free(connection->wire);
    g_free(connection->features);
    *connection = (AdbConnection){0};
}
