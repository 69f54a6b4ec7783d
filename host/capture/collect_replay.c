#include "host/capture/collect_replay.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "host/capture/coresight.h"
#include "host/capture/recording_file.h"

#define MAX_FILE_SIZE (4ULL << 30)
#define DAMAGED(error) FAIL(error, STATUS_FAILED, "it is damaged")

static void stored_file_clear(StoredFile *file)
{
    buffer_clear(&file->reader.bytes);
    g_clear_pointer(&file->frames, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StoredFile, stored_file_clear)

void stored_trace_clear(StoredTrace *trace)
{
    stored_file_clear(&trace->file);
}

bool path_flush(const char *path, GError **error)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const bool flushed = (fd >= 0 && (fsync(fd) == 0 || errno == EINVAL)) ||
                         FAIL(error, STATUS_FAILED, "cannot write %s: %s", path, g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return flushed;
}

static bool take_bytes(void *context, Cursor data, GError **error)
{
    Buffer *bytes = context;
    buffer_put(bytes, data.at, cursor_left(&data));
    return bytes->size <= MAX_FILE_SIZE || FAIL(error, STATUS_REFUSED, "it is larger than 4 GiB");
}

static const WireFrame *frame_at(const StoredFile *file, guint index)
{
    return &g_array_index(file->frames, WireFrame, index);
}

/* `*last` becomes the payload of the final frame, which must have the type `ending`. */
static bool fetch(Device *device, const char *store, const char *name, StoredFile *file,
                  WireType ending, Cursor *last, GError **error)
{
    AUTO_BUFFER request = {0};
    buffer_printf(&request, "%s/", store);
    buffer_string(&request, name);
    if (!session_request(device->session, WIRE_READ_FILE, &request,
                         &(DataSink){take_bytes, &file->reader.bytes}, NULL, error))
        return false;
    file->frames = g_array_new(FALSE, FALSE, sizeof(WireFrame));
    for (WireFrame frame; wire_reader_next(&file->reader, &frame) == WIRE_FRAME;)
        g_array_append_val(file->frames, frame);
    if (!file->frames->len || frame_at(file, file->frames->len - 1)->type != ending)
        return DAMAGED(error);
    *last = frame_at(file, file->frames->len - 1)->payload;
    return true;
}

bool stored_trace_fetch(Device *device, const char *store, const char *name, StoredTrace *trace,
                        GError **error)
{
    Cursor in;
    if (!fetch(device, store, name, &trace->file, WIRE_ORIGIN, &in, error))
        return false;
    cursor_read(&in, &trace->origin, sizeof trace->origin);
    collect_config_read(&trace->config, &in);
    AgentInfo *info = &trace->info;
    info->numbers.pointer_mask = trace->origin.pointer_mask;
    info->machine = cursor_string(&in);
    info->release = cursor_string(&in);
    info->hostname = cursor_string(&in);
    info->boot_id = cursor_string(&in);
    cpuset_parse(&info->online, cursor_string(&in));
    trace->tag = cursor_string(&in);
    trace->kernel_before = cursor_string(&in);
    trace->kernel_after = cursor_string(&in);
    trace->kernel_problem = cursor_string(&in);
    trace->provider_data = in;
    return !in.failed || DAMAGED(error);
}

static bool store_kernel(Device *device, const char *store, const char *name, const Symfs *symfs,
                         KernelCapture *capture, GError **error)
{
    g_auto(StoredFile) file = {0};
    Cursor reply;
    if (!fetch(device, store, name, &file, WIRE_DONE, &reply, error)) {
        g_prefix_error(error, "%s: ", name);
        return false;
    }
    AUTO_BUFFER kallsyms = {0};
    for (guint i = 0; i + 1 < file.frames->len; i++) {
        if (frame_at(&file, i)->type != WIRE_DATA)
            return DAMAGED(error);
        take_bytes(&kallsyms, frame_at(&file, i)->payload, NULL);
    }
    return kernel_store(symfs, &kallsyms, reply, capture, error);
}

/* The device is about to delete the only other copy of that boot's symbols. */
static bool flush_kernel(const Symfs *symfs, const char *id, GError **error)
{
    g_autofree char *folder = symfs_kernel_path(symfs->store, id, NULL);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (!g_str_has_suffix(name, SYMFS_PARTIAL_SUFFIX) && !path_flush(path, error))
            return false;
    }
    return listing && path_flush(folder, error);
}

/* A kernel file is named BOOT-ID.kernel. The empty name leaves the capture empty. */
static bool fetch_kernel(Device *device, const char *store, const char *name, const Symfs *symfs,
                         KernelCapture *capture, GError **error)
{
    if (!*name)
        return true;
    const char *dash = strchr(name, '-');
    if (!dash || !collect_name_is_plain(name))
        return DAMAGED(error);
    capture->id = g_strndup(dash + 1, strcspn(dash + 1, "."));
    capture->layout = kernel_find_layout(symfs, capture->id);
    return (capture->layout || store_kernel(device, store, name, symfs, capture, error)) &&
           flush_kernel(symfs, capture->id, error);
}

static Event *event_from_request(const StoredTrace *trace, const RecordRequest *request)
{
    Event *event = event_new(trace->config.event_name);
    event->attr = wire_attr_unpack(&request->events[0].attr);
    EventVariant *variant = event_add_variant(event, event->attr.type, event->attr.config);
    variant->config[1] = event->attr.config1;
    variant->config[2] = event->attr.config2;
    if (request->options.aux_bytes)
        event->trace = coresight_from_wire(trace->provider_data);
    return event;
}

static bool replay_frames(const StoredFile *stored, RecordingFile *file, RunResult *result,
                          GError **error)
{
    for (guint i = 0; i < stored->frames->len; i++) {
        const WireFrame *frame = frame_at(stored, i);
        Cursor payload = frame->payload;
        if (frame->type == WIRE_RECORDS && !intake_take(file->intake, payload, error))
            return false;
        if (frame->type == WIRE_STARTED && !result->started) {
            WireStarted started;
            cursor_read(&payload, &started, sizeof started);
            result->started = true;
            if (!recording_file_start(file, &started, error))
                return false;
        }
        if (frame->type == WIRE_DONE) {
            cursor_read(&payload, &result->outcome, sizeof result->outcome);
            cursor_read(&payload, result->counts->data, sizeof(WireCount));
        }
    }
    return result->started || DAMAGED(error);
}

bool stored_trace_replay(Device *device, const char *store, const StoredTrace *trace,
                         const Symfs *symfs, const char *path, GError **error)
{
    AUTO_BUFFER storage = {0};
    RecordRequest request;
    if (!collect_config_request(&trace->config, &request, &storage))
        return DAMAGED(error);
    g_auto(KernelCapture) before = {0};
    g_auto(KernelCapture) after = {0};
    if (!fetch_kernel(device, store, trace->kernel_before, symfs, &before, error) ||
        !fetch_kernel(device, store, trace->kernel_after, symfs, &after, error))
        return false;
    g_autoptr(GPtrArray) events = event_list_new();
    g_ptr_array_add(events, event_from_request(trace, &request));
    const RunPlan plan = {&(RunTarget){0}, events, request.options};
    const RecordingPast past = {&trace->info, (int64_t)trace->origin.unix_seconds, trace->tag};
    const RecordingSetup setup = {.path = path,
                                  .device = device,
                                  .past = &past,
                                  .plan = &plan,
                                  .kernel = &before,
                                  .kernel_problem =
                                      before.id || after.id ? NULL : trace->kernel_problem};
    g_autoptr(RecordingFile) file = recording_file_new(&setup, error);
    g_auto(RunResult) result = {.counts = g_array_new(FALSE, TRUE, sizeof(WireCount))};
    g_array_set_size(result.counts, 1);
    if (!file || !replay_frames(&trace->file, file, &result, error))
        return false;
    if (after.id)
        recording_file_update_kernel(file, &before, &after);
    return recording_file_finish(file, &result, result.outcome.end == END_BACKLOG, error);
}
