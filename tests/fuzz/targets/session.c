/* All that an agent says during `record`, from its hello to the last pulled file. A frame is a u8
 * type, a u16 size and the payload: checks and deflating are added here, so that changes reach what
 * lies behind them. */
#include "host/capture/record.h"
#include "host/link/backend.h"
#include "host/link/channel.h"
#include "tests/fuzz/harness.h"

#include <sys/socket.h>

static Buffer speech;

/* As one stored block of deflate. */
static void put_records(Cursor payload)
{
    AUTO_BUFFER deflated = {0};
    buffer_u32(&deflated, cursor_u32(&payload));
    buffer_u8(&deflated, 0);
    buffer_u16(&deflated, (uint16_t)cursor_left(&payload));
    buffer_u16(&deflated, (uint16_t)~cursor_left(&payload));
    buffer_put(&deflated, payload.at, cursor_left(&payload));
    wire_put_frame(&speech, WIRE_RECORDS, deflated.data, deflated.size);
}

static void put_frames(Cursor input)
{
    buffer_put(&speech, WIRE_MARKER, strlen(WIRE_MARKER));
    while (cursor_left(&input)) {
        const WireType type = cursor_u8(&input);
        const Cursor payload = cursor_slice(&input, cursor_u16(&input));
        if (type == WIRE_RECORDS)
            put_records(payload);
        else
            wire_put_frame(&speech, type, payload.at, cursor_left(&payload));
    }
}

/* The device speaks once, and is then gone. */
static Channel *speak(Link *link G_GNUC_UNUSED, const char *command G_GNUC_UNUSED, GError **error)
{
    if (!speech.size) {
        error_set(error, STATUS_NO_DEVICE, "gone");
        return NULL;
    }
    Channel *channel = channel_new(error);
    send(channel_far_end(channel), speech.data, speech.size, MSG_DONTWAIT);
    channel_end(channel, 0);
    buffer_clear(&speech);
    return channel;
}

void fuzz_session(Cursor input)
{
    put_frames(input);
    Link link = {&(LinkOps){.run = speak}, LINK_COMMAND, (char *)"fuzz"};
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
    Device device = {.link = &link, .deployment.places = places};
    device.session = session_start(&link, "", NULL, NULL, &error);
    if (!device.session)
        return;

    /* As in seeds.py. */
    const RecordOptions options = {.target.command = (char *[]){(char *)"app", NULL},
                                   .sampling.events = (char *[]){(char *)"cpu-clock", NULL},
                                   .output = "own.data",
                                   .paths.symfs = FUZZ_SYMFS};
    const RunUser user = {.input_fd = -1, .output = fuzz_output(), .errors = fuzz_output()};
    g_auto(RecordResult) result = {0};
    g_assert_true(record_device(&device, &options, &user, &result, &error) == !error);
    session_free(device.session);
}
