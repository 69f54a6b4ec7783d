#include "agent/collect_trace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "agent/android.h"
#include "agent/guardian.h"
#include "agent/kernel.h"
#include "agent/recording.h"
#include "agent/settings.h"

/* Frames on their way into an unfinished file. */
typedef struct {
    const Store *store;
    const char *kind;
    int fd;
    Outbox *outbox;
} FrameFile;

static bool frame_file_begin(FrameFile *file, const Store *store, const char *kind,
                             Failure *failure)
{
    *file = (FrameFile){store, kind, store_begin(store, kind), NULL};
    if (file->fd < 0)
        return FAILED(failure, CAUSE_OTHER, "cannot write in %s", store->path.text);
    struct rlimit size;
    getrlimit(RLIMIT_FSIZE, &size);
    size.rlim_cur = store_room(store, failure);
    setrlimit(RLIMIT_FSIZE, &size);
    file->outbox = outbox_start(file->fd);
    return true;
}

static bool frame_file_commit(const FrameFile *file, WireType type, const Buffer *last,
                              const char *name, Failure *failure)
{
    outbox_send(file->outbox, type, last->data, last->size);
    outbox_wait_below(file->outbox, 1);
    return store_commit(file->store, file->fd, file->kind, name) ||
           FAILED(failure, CAUSE_OTHER, "cannot write in %s", file->store->path.text);
}

static Path kernel_file_name(Buffer *id)
{
    return path_format("%s-%s" COLLECT_KERNEL_SUFFIX, store_boot_label().text, buffer_text(id));
}

typedef struct {
    bool is_wanted;
    Path before, after; /* "" where there is no file */
    Failure problem;
} Kernels;

/* Keeps the symbols of the kernel as it is now, unless the store has them. */
static Path keep_kernel(const Store *store, Failure *problem)
{
    AUTO_BUFFER id = {0};
    kernel_put_id(&id);
    if (faccessat(store->folder, kernel_file_name(&id).text, F_OK, 0) == 0)
        return kernel_file_name(&id);
    FrameFile file;
    AUTO_BUFFER reply = {0}; /* begins with the id, which may be a newer one */
    const bool kept =
        frame_file_begin(&file, store, "kernel", problem) &&
        kernel_send(file.outbox, &reply, problem) &&
        frame_file_commit(&file, WIRE_DONE, &reply, kernel_file_name(&reply).text, problem);
    return kept ? kernel_file_name(&reply) : (Path){""};
}

static void put_origin(const TraceOrder *order, const RecordRequest *request, time_t began,
                       Buffer *out)
{
    buffer_put(out, &(WireOrigin){(uint64_t)began, order->pointer_mask}, sizeof(WireOrigin));
    AUTO_BUFFER text = {0};
    record_request_write(request, &text);
    CollectConfig config = order->store->config;
    config.request = buffer_cursor(&text);
    collect_config_write(&config, out);
    struct utsname names;
    uname(&names);
    buffer_string(out, names.machine);
    buffer_string(out, names.release);
    buffer_string(out, names.nodename);
    buffer_string(out, boot_id_read(&text));
    const char *cpus = file_read_line("/sys/devices/system/cpu/online", &text);
    buffer_string(out, cpus ? cpus : "");
    buffer_string(out, order->tag);
}

static bool record_unhardened(Agent *agent, const RecordRequest *request, Buffer *outcome,
                              Failure *failure)
{
    const char *state = android_needed_state();
    if (!state)
        return recording_run(agent, request, outcome, failure);
    /* After a refusal, opening the events says what is missing. */
    int hold = setting_hold(ANDROID_PERF_HARDEN, state, failure);
    const bool recorded = recording_run(agent, request, outcome, failure);
    fd_close(&hold);
    AUTO_BUFFER restored = {0};
    return settings_restore(&restored, failure) && recorded;
}

bool trace_to_store(const TraceOrder *order, const RecordRequest *request, Cursor provider_data,
                    Failure *failure)
{
    const Store *store = order->store;
    signal(SIGXFSZ, SIG_IGN);
    Agent agent = {.inbox = -1,
                   .guardian = guardian_start(true),
                   .binaries = binaries_new(),
                   .jit_files = jit_files_new(),
                   .pointer_mask = order->pointer_mask};
    getrlimit(RLIMIT_NOFILE, &agent.file_limit);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){agent.file_limit.rlim_max, agent.file_limit.rlim_max});
    Kernels kernels = {.is_wanted = !wire_attr_unpack(&request->events[0].attr).exclude_kernel,
                       .problem.text = "only user space was sampled"};
    if (kernels.is_wanted)
        kernels.before = keep_kernel(store, &kernels.problem);

    const time_t began = time(NULL);
    /* A board without a clock repeats its dates at each boot. */
    const Path name =
        path_format("%s_%s_%s-%" PRIu64 COLLECT_TRACE_SUFFIX, time_label(began).text, order->tag,
                    store_boot_label().text, (uint64_t)(clock_now_ns() / NS_PER_MS));
    FrameFile file;
    AUTO_BUFFER outcome = {0};
    if (!frame_file_begin(&file, store, "trace", failure))
        return false;
    agent.outbox = file.outbox;
    if (!record_unhardened(&agent, request, &outcome, failure))
        return false;
    outbox_send(file.outbox, WIRE_DONE, outcome.data, outcome.size);
    outbox_wait_below(file.outbox, 1);
    if (kernels.is_wanted)
        kernels.after = keep_kernel(store, &kernels.problem);

    AUTO_BUFFER origin = {0};
    put_origin(order, request, began, &origin);
    buffer_string(&origin, kernels.before.text);
    buffer_string(&origin, kernels.after.text);
    buffer_string(&origin, kernels.problem.text);
    buffer_put(&origin, provider_data.at, cursor_left(&provider_data));
    return frame_file_commit(&file, WIRE_ORIGIN, &origin, name.text, failure);
}
