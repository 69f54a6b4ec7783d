#include "agent/collect_requests.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/collect_place.h"
#include "agent/collect_provider.h"
#include "agent/collector.h"

enum {
    SCRIPT_MODE = 0755,
    UNIT_MODE = 0644, /* Android's init skips a file that others could write */
};

typedef struct {
    const char *path, *text, *link;
} InitFile;

static void put_file(const Store *store, const char *name, Buffer *reply)
{
    AUTO_BUFFER content = {0};
    file_read(store_file(store, name).text, &content);
    buffer_string(reply, buffer_text(&content));
}

static bool tell_status(const Store *store, Buffer *reply)
{
    const StoreUsage usage = store_usage(store);
    Failure reason = {0};
    WireCollectStatus status = {.used_bytes = usage.bytes,
                                .recordings = usage.recordings,
                                .is_ready =
                                    store->is_configured && provider_is_ready(store, &reason)};
    collector_describe(store, &status);
    buffer_put(reply, &status, sizeof status);
    buffer_string(reply, store->path.text);
    buffer_string(reply, provider_best()->name);
    buffer_string(reply, reason.text);
    put_file(store, STORE_INIT, reply);
    put_file(store, STORE_LOG, reply);
    buffer_put(reply, store->config_bytes.data, store->config_bytes.size);
    return true;
}

static bool remove_init(const Store *store, Failure *failure)
{
    AUTO_BUFFER paths = {0};
    file_read(store_file(store, STORE_INIT).text, &paths);
    for (Cursor list = buffer_cursor(&paths); cursor_left(&list);) {
        const char *path = cursor_string(&list);
        if (*path && unlink(path) != 0 && errno != ENOENT)
            return FAILED(failure, CAUSE_OTHER, "cannot remove %s (make it writable, and retry)",
                          path);
    }
    unlinkat(store->folder, STORE_INIT, 0);
    return true;
}

static bool install_init(const Store *store, const InitFile *init, Failure *failure)
{
    if (!place_check_lasting(&store->path, failure) || !remove_init(store, failure))
        return false;
    AUTO_FD fd = open(init->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, UNIT_MODE);
    if (fd < 0)
        return FAILED(failure, CAUSE_OTHER,
                      errno == EEXIST ? "cannot install %s (stop the collector that it starts)"
                                      : "cannot install %s (it takes --root, that init system, and "
                                        "a writable folder)",
                      init->path);
    AUTO_BUFFER paths = {0};
    buffer_string(&paths, init->path);
    buffer_string(&paths, init->link);
    if (store_write(store, STORE_INIT, &paths) &&
        fchmod(fd, strncmp(init->text, "#!", 2) == 0 ? SCRIPT_MODE : UNIT_MODE) == 0 &&
        fd_write_all(fd, init->text, strlen(init->text)) &&
        (!*init->link || symlink(init->path, init->link) == 0) && syncfs(fd) == 0)
        return true;
    failure_set(failure, CAUSE_OTHER, "cannot install %s", *init->link ? init->link : init->path);
    unlink(init->path);
    return false;
}

static bool install(const Store *store, const InitFile *init, Cursor config, Failure *failure)
{
    AUTO_FD lock = store_lock(store);
    AUTO_BUFFER program = {0};
    AUTO_BUFFER bytes = {0};
    buffer_put(&bytes, config.at, cursor_left(&config));
    if (!file_read("/proc/self/exe", &program) || !store_write(store, STORE_AGENT, &program) ||
        fchmodat(store->folder, STORE_AGENT, S_IRWXU, 0) != 0)
        return FAILED(failure, CAUSE_OTHER, "cannot write in %s", store->path.text);
    return (!*init->path || install_init(store, init, failure)) &&
           (store_write(store, STORE_CONFIG, &bytes) ||
            FAILED(failure, CAUSE_OTHER, "cannot write in %s", store->path.text));
}

static bool stop(const Store *store, Failure *failure)
{
    if (store->folder < 0)
        return true;
    if (!collector_end(store, failure))
        return false;
    AUTO_FD lock = store_lock(store);
    if (!remove_init(store, failure))
        return false;
    static const char *const own[] = {STORE_CONFIG, STORE_AGENT, STORE_STATE, STORE_LOG, NULL};
    for (const char *const *name = own; *name; name++)
        unlinkat(store->folder, *name, 0);
    fsync(store->folder);
    store_tidy(store);
    return true;
}

static bool check_supported(Cursor in, Failure *failure)
{
    CollectConfig config;
    collect_config_read(&config, &in);
    const Provider *provider = provider_find(config.provider, failure);
    return provider && provider->is_supported(failure);
}

/* If the new settings cannot be installed, an earlier collector goes on with its own. */
static bool start(const Store *store, Cursor in, Failure *failure)
{
    InitFile init;
    init.path = cursor_string(&in);
    init.text = cursor_string(&in);
    init.link = cursor_string(&in);
    if (check_supported(in, failure) && install(store, &init, in, failure) &&
        collector_end(store, failure)) {
        unlinkat(store->folder, STORE_STATE, 0);
        AUTO_STORE fresh;
        if (store_open(&fresh, store->path.text, false, failure) &&
            collector_launch(&fresh, failure))
            return true;
    }
    Failure ignored;
    if (!store->is_configured)
        stop(store, &ignored);
    return false;
}

static bool trace_once(const TraceOrder *order, Buffer *reply, Failure *failure)
{
    errno = 0;
    if (!order->store->is_configured)
        return FAILED(failure, CAUSE_OTHER, "%s has no collector; run 'collect start' first",
                      order->store->path.text);
    if (!collect_name_is_plain(order->tag))
        return FAILED(failure, CAUSE_OTHER, "bad request");
    if (!provider_run(order, failure))
        return false;
    buffer_string(reply, failure->text);
    return true;
}

static bool remove_trace(const Store *store, const char *name, Failure *failure)
{
    AUTO_FD lock = store_lock(store);
    errno = EINVAL;
    if (!collect_name_is_plain(name) || !name_has_suffix(name, COLLECT_TRACE_SUFFIX) ||
        (unlinkat(store->folder, name, 0) != 0 && errno != ENOENT))
        return FAILED(failure, CAUSE_OTHER, "cannot remove %s", store_file(store, name).text);
    store_tidy(store);
    return true;
}

bool collect_answer(const Agent *agent, Cursor in, Buffer *reply, Failure *failure)
{
    const uint32_t action = cursor_u32(&in);
    AUTO_STORE store;
    if (!store_open(&store, cursor_string(&in), action == COLLECT_START, failure))
        return false;
    switch (action) {
    case COLLECT_START:
        return start(&store, in, failure);
    case COLLECT_ONCE:
        return trace_once(&(TraceOrder){&store, cursor_string(&in), agent->pointer_mask}, reply,
                          failure);
    case COLLECT_REMOVE:
        return remove_trace(&store, cursor_string(&in), failure);
    case COLLECT_STOP:
        return stop(&store, failure);
    default:
        return tell_status(&store, reply);
    }
}
