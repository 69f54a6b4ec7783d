/* What the agent parses of the host's bytes: frames, a recording's request and a collector's
 * configuration. No request is carried out, since requests run commands and change settings. */
#include "proto/collect.h"
#include "proto/cpuset.h"
#include "proto/wire.h"
#include "tests/fuzz/harness.h"

static void check_list(StringList list)
{
    while (cursor_left(&list))
        cursor_string(&list);
    g_assert_true(!list.failed);
}

static void read_request(Cursor payload)
{
    AUTO_BUFFER aligned = {0};
    RecordRequest request;
    if (!collect_config_request(&(CollectConfig){.request = payload}, &request, &aligned))
        return;
    check_list(request.command);
    check_list(request.processes);
    check_list(request.threads);
    for (uint32_t i = 0; i < request.options.event_count; i++)
        g_assert_true(request.events[i].index < request.options.event_count &&
                      cpuset_count(&request.events[i].cpus) <= CPUSET_MAX);

    AUTO_BUFFER again = {0};
    record_request_write(&request, &again);
    g_assert_true(again.size <= aligned.size && memcmp(again.data, aligned.data, again.size) == 0);
}

static void read_frames(Cursor input)
{
    WireReader reader = {0};
    buffer_put(&reader.bytes, input.at, cursor_left(&input));
    for (WireFrame frame; wire_reader_next(&reader, &frame) == WIRE_FRAME;)
        read_request(frame.payload);
    g_assert_true(reader.consumed <= reader.bytes.size);
    buffer_clear(&reader.bytes);
}

void fuzz_request(Cursor input)
{
    read_frames(input);
    read_request(input);
    CollectConfig config;
    if (collect_config_read(&config, &input))
        read_request(config.request);
}
