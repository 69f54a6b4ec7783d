/* adbd ends a payload with no short packet, so each is read with a transfer of its own size. The
 * next header's transfer is queued behind it, and the next payload's starts, into a second buffer,
 * before this one is handed on. */
#include "host/link/adb/usb.h"

#include <errno.h>
#include <fcntl.h>
#include <libusb.h>
#include <unistd.h>

#include "host/link/io.h"

enum {
    MAX_PACKET_SIZE = 1024,
    DRAIN_READ_SIZE = 64 << 10,
    DRAIN_BRIEF_MS = 10,
    DRAIN_THOROUGH_MS = 50,
    DRAIN_SECONDS = 5,
    CANCEL_SECONDS = 2,
    CANCEL_STEP_MICROSECONDS = 100000,
};

typedef enum {
    READ_IDLE,
    READ_PENDING,
    READ_DONE
} ReadState;

typedef struct {
    struct libusb_transfer *transfer;
    ReadState state;
} Read;

typedef struct {
    AdbWire wire;
    int fd;
    libusb_context *context;
    libusb_device_handle *handle;
    int interface; /* -1 until claimed */
    uint8_t in_endpoint;
    uint8_t out_endpoint;
    int packet_size;
    const char *failure;
    bool in_step; /* a header of this connection has been seen */
    GQueue writes;
    size_t backlog;
    Read header_read;
    Read payload_read;
    AdbMessage current; /* whose payload is being read */
    bool second_buffer;
    uint8_t header[MAX_PACKET_SIZE];
    uint8_t payloads[2][ADB_MAX_PAYLOAD];
} UsbWire;

static void note_failure(UsbWire *usb, const char *failure)
{
    if (!usb->failure)
        usb->failure = failure;
}

static const char *const unplugged = "the device was unplugged, or its adbd restarted";

static bool submit(UsbWire *usb, struct libusb_transfer *transfer)
{
    const int result = libusb_submit_transfer(transfer);
    if (result != 0)
        note_failure(usb, result == LIBUSB_ERROR_NO_MEM
                              ? "out of USB buffers; raise usbcore's usbfs_memory_mb"
                              : unplugged);
    return result == 0;
}

static void write_done(struct libusb_transfer *transfer)
{
    UsbWire *usb = transfer->user_data;
    if (transfer->status != LIBUSB_TRANSFER_COMPLETED)
        note_failure(usb, unplugged);
    usb->backlog -= transfer->length;
    g_queue_remove(&usb->writes, transfer);
    libusb_free_transfer(transfer);
}

static struct libusb_transfer *write_new(UsbWire *usb, const uint8_t *bytes, size_t size)
{
    struct libusb_transfer *transfer = libusb_alloc_transfer(0);
    libusb_fill_bulk_transfer(transfer, usb->handle, usb->out_endpoint, g_memdup2(bytes, size),
                              (int)size, write_done, usb, 0);
    transfer->flags = LIBUSB_TRANSFER_FREE_BUFFER | LIBUSB_TRANSFER_ADD_ZERO_PACKET;
    return transfer;
}

/* adbd wants the header in a transfer of its own. */
static void usb_send(AdbWire *wire, const uint8_t *header, const uint8_t *payload, size_t size)
{
    UsbWire *usb = (UsbWire *)wire;
    struct libusb_transfer *parts[] = {write_new(usb, header, ADB_HEADER_SIZE),
                                       size > 0 ? write_new(usb, payload, size) : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(parts) && parts[i]; i++) {
        if (!usb->failure && submit(usb, parts[i])) {
            g_queue_push_tail(&usb->writes, parts[i]);
            usb->backlog += parts[i]->length;
        } else {
            libusb_free_transfer(parts[i]);
        }
    }
}

static void read_done(struct libusb_transfer *transfer)
{
    ((Read *)transfer->user_data)->state = READ_DONE;
}

static void read_start(UsbWire *usb, Read *read, uint8_t *buffer, uint32_t size)
{
    const int whole_packets =
        ((int)size + usb->packet_size - 1) / usb->packet_size * usb->packet_size;
    libusb_fill_bulk_transfer(read->transfer, usb->handle, usb->in_endpoint, buffer, whole_packets,
                              read_done, read, 0);
    read->state = submit(usb, read->transfer) ? READ_PENDING : READ_IDLE;
}

/* Returns the size read, or -1. */
static int read_finish(UsbWire *usb, Read *read)
{
    read->state = READ_IDLE;
    if (read->transfer->status == LIBUSB_TRANSFER_COMPLETED)
        return read->transfer->actual_length;
    note_failure(usb, unplugged);
    return -1;
}

/* Parses a header that has come into `current`, and queues the reads that follow it. Packets left
 * over from an earlier connection are skipped. */
static bool take_header(UsbWire *usb)
{
    const int size = read_finish(usb, &usb->header_read);
    if (size < 0)
        return false;
    const AdbMessage *next = &usb->current;
    const bool valid = size == ADB_HEADER_SIZE && adb_header_parse(usb->header, &usb->current);
    if (!valid && size > 0 && usb->in_step) {
        note_failure(usb, "what it sends is not the ADB protocol");
        return false;
    }
    usb->in_step |= valid && (next->command == ADB_CNXN || next->command == ADB_AUTH);
    const bool taken = valid && usb->in_step;
    if (taken && next->size > 0) {
        usb->second_buffer = !usb->second_buffer;
        read_start(usb, &usb->payload_read, usb->payloads[usb->second_buffer], next->size);
    }
    read_start(usb, &usb->header_read, usb->header, ADB_HEADER_SIZE);
    return taken;
}

static bool take_payload(UsbWire *usb, AdbMessage *message)
{
    if (read_finish(usb, &usb->payload_read) != (int)usb->current.size) {
        note_failure(usb, "a message was cut short");
        return false;
    }
    *message = usb->current;
    message->payload = usb->payloads[usb->second_buffer];
    AdbMessage next;
    if (usb->header_read.state == READ_DONE &&
        usb->header_read.transfer->actual_length == ADB_HEADER_SIZE &&
        adb_header_parse(usb->header, &next) && next.size > 0)
        take_header(usb);
    return true;
}

static bool take_message(UsbWire *usb, AdbMessage *message)
{
    if (usb->payload_read.state == READ_DONE)
        return take_payload(usb, message);
    if (usb->payload_read.state == READ_PENDING || usb->header_read.state != READ_DONE ||
        !take_header(usb) || usb->current.size > 0)
        return false;
    *message = usb->current;
    message->payload = usb->header;
    return true;
}

static WireResult usb_receive(AdbWire *wire, AdbMessage *message, GError **error)
{
    UsbWire *usb = (UsbWire *)wire;
    if (!usb->failure && take_message(usb, message))
        return WIRE_MESSAGE;
    if (!usb->failure) {
        libusb_handle_events_timeout(usb->context, &(struct timeval){0});
        if (take_message(usb, message))
            return WIRE_MESSAGE;
    }
    if (!usb->failure)
        return WIRE_IDLE;
    error_set(error, STATUS_NO_DEVICE, "%s", usb->failure);
    return WIRE_BROKEN;
}

static size_t usb_backlog(const AdbWire *wire)
{
    return ((const UsbWire *)wire)->backlog;
}

static void usb_add_poll_fds(AdbWire *wire, GArray *fds)
{
    const struct libusb_pollfd **list = libusb_get_pollfds(((UsbWire *)wire)->context);
    for (const struct libusb_pollfd **at = list; at && *at; at++) {
        const struct pollfd entry = {(*at)->fd, (*at)->events, 0};
        g_array_append_val(fds, entry);
    }
    libusb_free_pollfds(list);
}

static void cancel_transfers(UsbWire *usb)
{
    for (const GList *at = usb->writes.tail; at; at = at->prev)
        libusb_cancel_transfer(at->data);
    if (usb->header_read.state == READ_PENDING)
        libusb_cancel_transfer(usb->header_read.transfer);
    if (usb->payload_read.state == READ_PENDING)
        libusb_cancel_transfer(usb->payload_read.transfer);
    const int64_t deadline = deadline_in_seconds(CANCEL_SECONDS);
    while ((usb->writes.length > 0 || usb->header_read.state == READ_PENDING ||
            usb->payload_read.state == READ_PENDING) &&
           deadline_remaining_ms(deadline) > 0)
        libusb_handle_events_timeout(usb->context,
                                     &(struct timeval){.tv_usec = CANCEL_STEP_MICROSECONDS});
}

static void usb_free(AdbWire *wire)
{
    UsbWire *usb = (UsbWire *)wire;
    cancel_transfers(usb);
    if (usb->interface >= 0)
        libusb_release_interface(usb->handle, usb->interface);
    libusb_close(usb->handle);
    libusb_free_transfer(usb->header_read.transfer);
    libusb_free_transfer(usb->payload_read.transfer);
    if (usb->context)
        libusb_exit(usb->context);
    close(usb->fd);
    g_free(usb);
}

static void take_endpoints(UsbWire *usb, const struct libusb_interface_descriptor *interface)
{
    for (int i = 0; i < interface->bNumEndpoints; i++) {
        const struct libusb_endpoint_descriptor *endpoint = &interface->endpoint[i];
        if ((endpoint->bmAttributes & LIBUSB_TRANSFER_TYPE_MASK) != LIBUSB_TRANSFER_TYPE_BULK)
            continue;
        if (endpoint->bEndpointAddress & LIBUSB_ENDPOINT_IN) {
            usb->in_endpoint = endpoint->bEndpointAddress;
            usb->packet_size = endpoint->wMaxPacketSize;
        } else {
            usb->out_endpoint = endpoint->bEndpointAddress;
        }
    }
}

static int find_endpoints(UsbWire *usb, int number)
{
    struct libusb_config_descriptor *config = NULL;
    const int result = libusb_get_active_config_descriptor(libusb_get_device(usb->handle), &config);
    for (int i = 0; result == 0 && i < config->bNumInterfaces; i++)
        if (config->interface[i].num_altsetting > 0 &&
            config->interface[i].altsetting->bInterfaceNumber == number)
            take_endpoints(usb, config->interface[i].altsetting);
    libusb_free_config_descriptor(config);
    const bool usable =
        usb->out_endpoint && usb->packet_size > 0 && MAX_PACKET_SIZE % usb->packet_size == 0;
    return usable ? 0 : LIBUSB_ERROR_NOT_SUPPORTED;
}

/* A new connection makes adbd cancel its queued writes, and it drops the link when one is cut. A
 * clean close leaves at most bare headers, so only data calls for the longer silence. */
static int drain(UsbWire *usb)
{
    const int64_t deadline = deadline_in_seconds(DRAIN_SECONDS);
    unsigned silence_ms = DRAIN_BRIEF_MS;
    while (deadline_remaining_ms(deadline) > 0) {
        int size = 0;
        const int result = libusb_bulk_transfer(usb->handle, usb->in_endpoint, usb->payloads[0],
                                                DRAIN_READ_SIZE, &size, silence_ms);
        if (result == LIBUSB_ERROR_TIMEOUT && size == 0)
            break;
        if (result == LIBUSB_ERROR_PIPE) {
            libusb_clear_halt(usb->handle, usb->in_endpoint);
            libusb_clear_halt(usb->handle, usb->out_endpoint);
        }
        if (result != 0 && result != LIBUSB_ERROR_TIMEOUT)
            return result;
        AdbMessage stale;
        if (size != ADB_HEADER_SIZE || !adb_header_parse(usb->payloads[0], &stale) ||
            stale.command != ADB_CLSE)
            silence_ms = DRAIN_THOROUGH_MS;
    }
    return 0;
}

/* Returns a libusb error code. */
static int attach(UsbWire *usb, int interface, bool reset)
{
    libusb_set_option(NULL, LIBUSB_OPTION_NO_DEVICE_DISCOVERY);
    int result = libusb_init(&usb->context);
    if (result == 0)
        result = libusb_wrap_sys_device(usb->context, usb->fd, &usb->handle);
    if (result == 0)
        result = find_endpoints(usb, interface);
    if (result == 0)
        result = libusb_claim_interface(usb->handle, interface);
    if (result != 0)
        return result;
    usb->interface = interface;
    if (reset)
        result = libusb_reset_device(usb->handle);
    return result == 0 ? drain(usb) : result;
}

UsbOutcome adb_usb_open(const UsbPort *port, bool reset, AdbWire **wire, GError **error)
{
    static const AdbWireOps ops = {usb_send, usb_receive, usb_backlog, usb_add_poll_fds, usb_free};
    const int fd = open(port->node, O_RDWR | O_CLOEXEC);
    if (fd < 0) {
        const int failure = errno;
        error_set(error, STATUS_NO_DEVICE, "cannot open %s: %s", port->node, g_strerror(failure));
        return failure == EACCES || failure == EPERM ? USB_DENIED : USB_FAILED;
    }
    UsbWire *usb = g_new0(UsbWire, 1);
    usb->wire.ops = &ops;
    usb->fd = fd;
    usb->interface = -1;
    usb->header_read.transfer = libusb_alloc_transfer(0);
    usb->payload_read.transfer = libusb_alloc_transfer(0);
    const int result = attach(usb, port->interface, reset);
    if (result != 0) {
        error_set(error, STATUS_NO_DEVICE, "cannot use %s: %s", port->node,
                  libusb_strerror(result));
        usb_free(&usb->wire);
        return result == LIBUSB_ERROR_BUSY ? USB_BUSY : USB_FAILED;
    }
    read_start(usb, &usb->header_read, usb->header, ADB_HEADER_SIZE);
    *wire = &usb->wire;
    return USB_OPENED;
}
