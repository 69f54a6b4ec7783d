#include "agent/requests.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/app.h"
#include "agent/bulk.h"
#include "agent/collect_requests.h"
#include "agent/events.h"
#include "agent/inbox.h"
#include "agent/install.h"
#include "agent/kernel.h"
#include "agent/lease.h"
#include "agent/recording.h"
#include "agent/settings.h"
#include "proto/coresight.h"
#include "proto/memory.h"

typedef struct {
    Agent *agent;
    Cursor in;
    Buffer reply; /* the payload of WIRE_DONE */
    Failure failure;
} Request;

static bool read_file(Request *request)
{
    const char *path = cursor_string(&request->in);
    AUTO_FD fd = file_open_regular(path);
    return (fd >= 0 && bulk_send_file(request->agent->outbox, fd)) ||
           FAILED(&request->failure, CAUSE_OTHER, "cannot read %s", path);
}

static bool peek_file(Request *request)
{
    enum {
        ENOUGH = 64 << 10
    };
    const char *path = cursor_string(&request->in);
    AUTO_FD fd = file_open_regular(path);
    if (fd < 0)
        return FAILED(&request->failure, CAUSE_OTHER, "cannot read %s", path);
    Buffer *reply = &request->reply;
    buffer_u8(reply, access(path, W_OK) == 0);
    ssize_t length;
    while (reply->size < ENOUGH && (length = read(fd, buffer_reserve(reply, ENOUGH), ENOUGH)) > 0)
        reply->size += (size_t)length;
    buffer_u8(reply, '\0');
    return true;
}

static bool list_folder(Request *request)
{
    const char *path = cursor_string(&request->in);
    AUTO_BUFFER names = {0};
    if (!folder_list(path, &names))
        return FAILED(&request->failure, CAUSE_OTHER, "cannot list %s", path);
    bulk_send_data(request->agent->outbox, buffer_cursor(&names));
    return true;
}

static bool pull_binary(Request *request)
{
    WirePull pull;
    cursor_read(&request->in, &pull, sizeof pull);
    WirePulled pulled = {0};
    const bool sent = binaries_send(request->agent->binaries, &pull, cursor_string(&request->in),
                                    request->agent->outbox, &pulled, &request->failure);
    buffer_put(&request->reply, &pulled, sizeof pulled);
    return sent;
}

static bool pull_jit(Request *request)
{
    WireJitPull pull;
    cursor_read(&request->in, &pull, sizeof pull);
    return jit_files_send(request->agent->jit_files, &pull, request->agent->outbox,
                          &request->failure);
}

static bool probe_event(Request *request)
{
    WireProbe probe;
    cursor_read(&request->in, &probe, sizeof probe);
    struct perf_event_attr attr = wire_attr_unpack(&probe.attr);
    attr.disabled = 1;
    AUTO_FD fd = event_open(&attr, probe.pid, probe.cpu, -1);
    return fd >= 0 || FAILED(&request->failure, CAUSE_EVENT, "perf_event_open");
}

static bool probe_coresight(Request *request)
{
    CoresightProbe *probe = memory_zeroed(1, sizeof *probe);
    coresight_probe("/sys", probe);
    buffer_put(&request->reply, probe,
               offsetof(CoresightProbe, units) + probe->unit_count * sizeof *probe->units);
    free(probe);
    return true;
}

static bool hold_setting(Request *request)
{
    Agent *agent = request->agent;
    const char *name = cursor_string(&request->in);
    const int hold = setting_hold(name, cursor_string(&request->in), &request->failure);
    if (hold >= 0)
        ARRAY_PUSH(agent->setting_holds, agent->setting_hold_count) = hold;
    return hold >= 0;
}

static bool restore_settings(Request *request)
{
    Agent *agent = request->agent;
    while (agent->setting_hold_count)
        close(agent->setting_holds[--agent->setting_hold_count]);
    const bool all = settings_restore(&request->reply, &request->failure);
    buffer_u8(&request->reply, '\0');
    return all;
}

static bool take_lease(Request *request)
{
    int32_t holder = 0;
    const bool asked = lease_take(cursor_u32(&request->in), &holder, &request->failure);
    buffer_u32(&request->reply, (uint32_t)holder);
    return asked;
}

static bool uninstall(Request *request)
{
    while (cursor_left(&request->in))
        install_remove_all(cursor_string(&request->in), &request->reply);
    buffer_u8(&request->reply, '\0');
    return true;
}

static bool record(Request *request)
{
    RecordRequest recording;
    errno = EPROTO;
    if (!record_request_read(&recording, request->in))
        return FAILED(&request->failure, CAUSE_OTHER, "bad request");
    if (recording.options.flags & RECORD_BY_SIMPLEPERF)
        return app_run_simpleperf(request->agent, &recording, &request->reply, &request->failure);
    if (recording.options.flags & RECORD_AWAIT_TARGET)
        app_await(request->agent, &recording);
    return recording_run(request->agent, &recording, &request->reply, &request->failure);
}

static bool handle(Request *request, WireType type)
{
    switch (type) {
    case WIRE_READ_FILE:
        return read_file(request);
    case WIRE_PEEK_FILE:
        return peek_file(request);
    case WIRE_LIST_FOLDER:
        return list_folder(request);
    case WIRE_KERNEL_ID:
        kernel_put_id(&request->reply);
        return true;
    case WIRE_READ_KERNEL:
        return kernel_send(request->agent->outbox, &request->reply, &request->failure);
    case WIRE_PULL_BINARY:
        return pull_binary(request);
    case WIRE_PULL_JIT:
        return pull_jit(request);
    case WIRE_PROBE_EVENT:
        return probe_event(request);
    case WIRE_PROBE_CORESIGHT:
        return probe_coresight(request);
    case WIRE_HOLD_SETTING:
        return hold_setting(request);
    case WIRE_RESTORE_SETTINGS:
        return restore_settings(request);
    case WIRE_LEASE:
        return take_lease(request);
    case WIRE_UNINSTALL:
        return uninstall(request);
    case WIRE_COLLECT:
        return collect_answer(request->agent, request->in, &request->reply, &request->failure);
    case WIRE_RECORD:
        return record(request);
    default:
        errno = EPROTO;
        return FAILED(&request->failure, CAUSE_OTHER, "unknown request %u", (unsigned)type);
    }
}

static void answer(Agent *agent, const Message *message)
{
    Request request = {.agent = agent, .in = buffer_cursor(&message->payload)};
    const bool done = handle(&request, message->type);
    if (!done) {
        request.reply.size = 0;
        buffer_put(&request.reply, &request.failure.error, sizeof request.failure.error);
        buffer_string(&request.reply, request.failure.text);
    }
    outbox_send(agent->outbox, done ? WIRE_DONE : WIRE_ERROR, request.reply.data,
                request.reply.size);
    buffer_clear(&request.reply);
}

void requests_serve(Agent *agent)
{
    for (;;) {
        Message message = inbox_take(agent->inbox);
        /* These two can cross the end of their recording on the link. */
        if (message.type != WIRE_STOP && message.type != WIRE_INPUT)
            answer(agent, &message);
        buffer_clear(&message.payload);
    }
}
