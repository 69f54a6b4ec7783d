/* An agent that keeps talking and never finishes cannot hold the host. The clock here runs fast. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdatomic.h>

#include "host/capture/run.h"
#include "host/device/patience.h"
#include "host/link/backend.h"
#include "host/link/channel.h"
#include "host/link/io.h"

enum {
    TICK_MICROSECONDS = 20000,
    FRAMES = 40000,
    LARGE_SIZE = 16 << 10
};

/* Takes the place of GLib's for our code: each look at the clock moves it. */
gint64 g_get_monotonic_time(void)
{
    static atomic_llong now = 1LL << 50;
    return atomic_fetch_add(&now, TICK_MICROSECONDS);
}

typedef struct {
    Link link;
    Buffer speech;
    Channel *channel;
    GThread *speaker;
} Talker;

static void *talk(void *context)
{
    const Talker *talker = context;
    io_send_all(channel_far_end(talker->channel), talker->speech.data, talker->speech.size,
                INT64_MAX);
    return NULL;
}

static Channel *start_talking(Link *link, const char *command G_GNUC_UNUSED, GError **error)
{
    Talker *talker = (Talker *)link;
    talker->channel = channel_ref(channel_new(error));
    talker->speaker = g_thread_new("speaker", talk, talker);
    return talker->channel;
}

/* The agent says `first`, then `count` frames of `type` with `size` bytes, and only then is done.
 */
static Session *meet(Talker *talker, WireType first, WireType type, size_t size, unsigned count)
{
    static const LinkOps ops = {.run = start_talking};
    static const uint8_t zeros[LARGE_SIZE];
    const struct {
        WireHello numbers;
        char empty_fields[16];
    } hello = {.numbers = {.version = WIRE_VERSION, .page_size = 4096}};
    *talker = (Talker){.link = {&ops, LINK_COMMAND, (char *)"talker"}};
    buffer_put(&talker->speech, WIRE_MARKER, strlen(WIRE_MARKER));
    wire_put_frame(&talker->speech, WIRE_HELLO, &hello, sizeof hello);
    wire_put_frame(&talker->speech, first, NULL, 0);
    while (count--)
        wire_put_frame(&talker->speech, type, zeros, size);
    wire_put_frame(&talker->speech, WIRE_DONE, NULL, 0);
    return session_start(&talker->link, "", NULL, NULL, NULL);
}

static void part(Talker *talker, Session *session)
{
    session_free(session);
    g_thread_join(talker->speaker);
    channel_unref(talker->channel);
    buffer_clear(&talker->speech);
}

static bool accept_data(void *context G_GNUC_UNUSED, Cursor data G_GNUC_UNUSED,
                        GError **error G_GNUC_UNUSED)
{
    return true;
}

static bool request_file(size_t piece_size, unsigned pieces)
{
    Talker talker;
    Session *session = meet(&talker, WIRE_PONG, WIRE_DATA, piece_size, pieces);
    g_autoptr(GError) error = NULL;
    const bool answered = session_request(session, WIRE_READ_FILE, NULL,
                                          &(DataSink){accept_data, NULL}, NULL, &error);
    assert_true(answered || strstr(error->message, "does not answer"));
    part(&talker, session);
    return answered;
}

static void a_trickle_is_no_progress_and_a_slow_file_is(void **state)
{
    (void)state;
    assert_false(request_file(1, FRAMES));
    const int64_t start = g_get_monotonic_time();
    assert_true(request_file(LARGE_SIZE, 4000));
    assert_true(g_get_monotonic_time() - start > (int64_t)PATIENCE_SECONDS * G_USEC_PER_SEC);
}

static void check_run_is_given_up(WireType first, WireType type)
{
    Talker talker;
    Session *session = meet(&talker, first, type, 0, FRAMES);
    Event event = {.variants = g_array_new(FALSE, FALSE, sizeof(EventVariant))};
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    g_ptr_array_add(events, &event);
    const RunPlan plan = {.target = &(RunTarget){.duration_seconds = 1}, .events = events};
    g_auto(RunResult) result = {0};
    g_autoptr(GError) error = NULL;
    assert_false(run_on_device(session, &plan, &(RunUser){0}, &(RunHooks){0}, &result, &error));
    assert_non_null(strstr(error->message, "the agent is stuck"));
    g_array_unref(event.variants);
    part(&talker, session);
}

static void a_run_that_never_starts_is_given_up(void **state)
{
    (void)state;
    check_run_is_given_up(WIRE_PONG, WIRE_WAITING);
}

static void so_is_one_that_ignores_its_duration_and_the_stop(void **state)
{
    (void)state;
    check_run_is_given_up(WIRE_STARTED, WIRE_OUTPUT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trickle_is_no_progress_and_a_slow_file_is),
        cmocka_unit_test(a_run_that_never_starts_is_given_up),
        cmocka_unit_test(so_is_one_that_ignores_its_duration_and_the_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
