/* Ring sizes for a device with 16 KiB pages. This program also plays that device's agent. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#include "host/capture/sampling.h"

enum {
    PAGE = 16 << 10
};

static void send_frame(WireType type, const Buffer *payload)
{
    AUTO_BUFFER frame = {0};
    wire_put_frame(&frame, type, payload->data, payload->size);
    fwrite(frame.data, 1, frame.size, stdout);
    fflush(stdout);
}

/* Every event opens, and every file is empty. */
static int play_agent(void)
{
    AUTO_BUFFER hello = {0};
    buffer_put(&hello, &(WireHello){.version = WIRE_VERSION, .page_size = PAGE}, sizeof(WireHello));
    const char *const texts[] = {"aarch64", "6.6", "phone", "boot", "0-7", "agent", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        buffer_string(&hello, texts[i]);
    buffer_u32(&hello, 0);
    fputs(WIRE_MARKER, stdout);
    send_frame(WIRE_HELLO, &hello);
    WireReader reader = {0};
    WireFrame frame = {0};
    while (frame.type != WIRE_GOODBYE && wire_reader_fill(&reader, STDIN_FILENO) > 0)
        while (wire_reader_next(&reader, &frame) == WIRE_FRAME && frame.type != WIRE_GOODBYE)
            send_frame(frame.type == WIRE_PING ? WIRE_PONG : WIRE_DONE, &(Buffer){0});
    buffer_clear(&reader.bytes);
    return 0;
}

static uint32_t ring_bytes(Sampling sampling)
{
    g_autofree char *command = g_strdup_printf("exec /proc/%d/exe agent", getpid());
    g_autoptr(Link) link = link_open(&(LinkTarget){.local = true}, NULL, NULL);
    g_autoptr(Session) session = session_start(link, command, NULL, NULL, NULL);
    assert_non_null(session);
    sampling.events = (char *[]){(char *)"cpu-clock", NULL};
    RunPlan plan;
    assert_true(sampling_plan(session, &sampling, &(RunTarget){0}, NULL, &plan, NULL));
    g_ptr_array_unref(plan.events);
    return plan.options.ring_bytes;
}

static void rings_are_a_power_of_two_of_the_devices_pages(void **state)
{
    (void)state;
    const uint32_t usual = ring_bytes((Sampling){0});
    assert_true(usual >= PAGE && (usual & (usual - 1)) == 0);
    assert_int_equal(ring_bytes((Sampling){.ring_pages = 64}), 64 * PAGE);
    assert_int_equal(ring_bytes((Sampling){.ring_pages = 9}), 16 * PAGE);
    assert_int_equal(ring_bytes((Sampling){.call_graph = CALL_GRAPH_FP, .ring_bytes = 4096}), PAGE);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "agent") == 0)
        return play_agent();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rings_are_a_power_of_two_of_the_devices_pages)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
