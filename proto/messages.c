#include "proto/messages.h"

_Static_assert(sizeof(struct perf_event_attr) >= sizeof(WireAttr), "kernel headers before 5.13");

WireAttr wire_attr_pack(const struct perf_event_attr *attr)
{
    struct perf_event_attr sized = *attr;
    WireAttr packed;
    sized.size = sizeof packed;
    memcpy(&packed, &sized, sizeof packed);
    return packed;
}

struct perf_event_attr wire_attr_unpack(const WireAttr *packed)
{
    struct perf_event_attr attr = {0};
    memcpy(&attr, packed, sizeof *packed);
    attr.size = sizeof *packed;
    return attr;
}

static void write_list(Buffer *out, StringList list)
{
    buffer_u32(out, (uint32_t)cursor_left(&list));
    buffer_put(out, list.at, cursor_left(&list));
}

static StringList read_list(Cursor *payload)
{
    const StringList list = cursor_slice(payload, cursor_u32(payload));
    if (cursor_left(&list) && list.end[-1])
        cursor_fail(payload);
    return list;
}

void record_request_write(const RecordRequest *request, Buffer *out)
{
    buffer_put(out, &request->options, sizeof request->options);
    buffer_put(out, request->events, request->options.event_count * sizeof *request->events);
    write_list(out, request->command);
    write_list(out, request->processes);
    write_list(out, request->threads);
    buffer_string(out, request->control_fifo);
    buffer_string(out, request->ack_fifo);
    buffer_string(out, request->trace_filters);
}

bool record_request_read(RecordRequest *request, Cursor payload)
{
    cursor_read(&payload, &request->options, sizeof request->options);
    const uint32_t count = request->options.event_count;
    request->events = (const WireEvent *)cursor_take(&payload, (uint64_t)count * sizeof(WireEvent));
    request->command = read_list(&payload);
    request->processes = read_list(&payload);
    request->threads = read_list(&payload);
    request->control_fifo = cursor_string(&payload);
    request->ack_fifo = cursor_string(&payload);
    request->trace_filters = cursor_string(&payload);
    if (payload.failed || count == 0 || count > RECORD_MAX_EVENTS)
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (request->events[i].index > i)
            return false;
    return request->options.readers <= RECORD_MAX_READERS;
}
