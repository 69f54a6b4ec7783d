#include "agent/collect_store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "agent/collect_place.h"

#define STORE_FORMAT "format"

enum {
    BOOT_LABEL_LENGTH = 8,
    MAX_LOG_BYTES = 32 << 10,
    FIRST_YEAR = 1900,
};

Path store_file(const Store *store, const char *name)
{
    return path_format("%s/%s", store->path.text, name);
}

static bool check_format(Store *store, bool create, Failure *failure)
{
    const char *path = store->path.text;
    AUTO_BUFFER text = {0};
    if (file_read_line(store_file(store, STORE_FORMAT).text, &text)) {
        const long format = strtol(buffer_text(&text), NULL, 10);
        errno = 0;
        if (format > COLLECT_FORMAT_VERSION)
            return FAILED(failure, CAUSE_OTHER,
                          "%s has store format %ld, and this devprof reads %d; upgrade devprof",
                          path, format, COLLECT_FORMAT_VERSION);
        if (format == COLLECT_FORMAT_VERSION)
            return true;
    }
    AUTO_BUFFER names = {0};
    folder_list(path, &names);
    errno = 0;
    if (names.size)
        return FAILED(failure, CAUSE_OTHER, "%s holds other files; name a new folder with --store",
                      path);
    if (!create) {
        fd_close(&store->folder);
        return true;
    }
    buffer_printf(&text, "%d\n", COLLECT_FORMAT_VERSION);
    return (fchmod(store->folder, S_IRWXU) == 0 && store_write(store, STORE_FORMAT, &text)) ||
           FAILED(failure, CAUSE_OTHER, "cannot write in %s", path);
}

bool store_open(Store *store, const char *path, bool create, Failure *failure)
{
    *store = (Store){.path = place_resolve(path), .folder = -1};
    if (create && !*path)
        place_make_parent(&store->path);
    path = store->path.text;
    if (!place_check_private(&store->path, failure))
        return false;
    if (create && mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
        return FAILED(failure, CAUSE_OTHER, "cannot make %s (--store names another folder)", path);
    store->folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (store->folder < 0)
        return (errno == ENOENT && !create) || FAILED(failure, CAUSE_OTHER, "cannot open %s", path);
    /* In a sticky folder, another user may have made it meanwhile. */
    if (!place_check_private(&store->path, failure) || !check_format(store, create, failure))
        return false;
    file_read(store_file(store, STORE_CONFIG).text, &store->config_bytes);
    Cursor bytes = buffer_cursor(&store->config_bytes);
    store->is_configured = collect_config_read(&store->config, &bytes);
    return true;
}

void store_close(Store *store)
{
    fd_close(&store->folder);
    buffer_clear(&store->config_bytes);
}

int store_lock(const Store *store)
{
    const int fd = openat(store->folder, ".", O_RDONLY | O_CLOEXEC);
    flock(fd, LOCK_EX);
    return fd;
}

static Path unfinished_name(const char *kind)
{
    return path_format("%s" STORE_UNFINISHED, kind);
}

int store_begin(const Store *store, const char *kind)
{
    return openat(store->folder, unfinished_name(kind).text,
                  O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

bool store_commit(const Store *store, int fd, const char *kind, const char *name)
{
    return fsync(fd) == 0 &&
           renameat(store->folder, unfinished_name(kind).text, store->folder, name) == 0 &&
           (fsync(store->folder) == 0 || errno == EINVAL);
}

bool store_write(const Store *store, const char *name, const Buffer *content)
{
    AUTO_FD fd = store_begin(store, name);
    return fd >= 0 && fd_write_all(fd, content->data, content->size) &&
           store_commit(store, fd, name, name);
}

bool name_has_suffix(const char *name, const char *suffix)
{
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, suffix) == 0;
}

StoreUsage store_usage(const Store *store)
{
    StoreUsage usage = {0};
    AUTO_BUFFER names = {0};
    folder_list(store->path.text, &names);
    for (Cursor list = buffer_cursor(&names); cursor_left(&list);) {
        const char *name = cursor_string(&list);
        const bool is_trace = name_has_suffix(name, COLLECT_TRACE_SUFFIX);
        struct stat status;
        if ((is_trace || name_has_suffix(name, COLLECT_KERNEL_SUFFIX) ||
             name_has_suffix(name, STORE_UNFINISHED)) &&
            fstatat(store->folder, name, &status, 0) == 0)
            usage.bytes += (uint64_t)status.st_size;
        usage.recordings += is_trace;
    }
    return usage;
}

uint64_t store_room(const Store *store, Failure *why_none)
{
    const uint64_t used = store_usage(store).bytes;
    uint64_t limit = store->config.limits.storage_limit;
    const char *reason = "at the storage limit; run 'collect process', or raise --storage-limit";
    struct statvfs disk;
    /* ramfs has no size. */
    if (fstatvfs(store->folder, &disk) == 0 && disk.f_blocks) {
        const uint64_t share = ((uint64_t)disk.f_bavail * disk.f_frsize + used) / 2;
        if (share < limit) {
            limit = share;
            reason = "to leave half of the disk's free space; run 'collect process', or make room";
        }
    }
    if (used < limit)
        return limit - used;
    errno = 0;
    failure_set(why_none, CAUSE_OTHER, "skipped %s", reason);
    return 0;
}

Path store_boot_label(void)
{
    AUTO_BUFFER text = {0};
    const char *id = boot_id_read(&text);
    return path_format("%.*s", BOOT_LABEL_LENGTH, *id ? id : "00000000");
}

Path time_label(time_t time)
{
    struct tm at;
    gmtime_r(&time, &at);
    return path_format("%04d%02d%02d-%02d%02d%02d", at.tm_year + FIRST_YEAR, at.tm_mon + 1,
                       at.tm_mday, at.tm_hour, at.tm_min, at.tm_sec);
}

void store_log(const Store *store, const char *tag, const char *text)
{
    AUTO_BUFFER log = {0};
    file_read(store_file(store, STORE_LOG).text, &log);
    buffer_printf(&log, "%s %s: %s\n", time_label(time(NULL)).text, tag, text);
    const char *kept = buffer_text(&log);
    if (log.size > MAX_LOG_BYTES)
        kept = strchrnul(kept + MAX_LOG_BYTES / 2, '\n');
    kept += *kept == '\n';
    AUTO_FD fd = store_begin(store, STORE_LOG);
    if (fd >= 0 && fd_write_all(fd, kept, strlen(kept)))
        renameat(store->folder, STORE_LOG STORE_UNFINISHED, store->folder, STORE_LOG);
}

static bool has_trace_of_boot(Cursor names, const char *label)
{
    while (cursor_left(&names)) {
        const char *name = cursor_string(&names);
        if (name_has_suffix(name, COLLECT_TRACE_SUFFIX) && strstr(name, label))
            return true;
    }
    return false;
}

void store_tidy(const Store *store)
{
    AUTO_BUFFER names = {0};
    if (!folder_list(store->path.text, &names))
        return;
    const bool in_use = faccessat(store->folder, STORE_CONFIG, F_OK, 0) == 0;
    for (Cursor list = buffer_cursor(&names); cursor_left(&list);) {
        const char *name = cursor_string(&list);
        const Path label = path_format("%.*s", BOOT_LABEL_LENGTH, name);
        const bool is_spare = name_has_suffix(name, COLLECT_KERNEL_SUFFIX) &&
                              !(in_use && strcmp(label.text, store_boot_label().text) == 0) &&
                              !has_trace_of_boot(buffer_cursor(&names), label.text);
        if (is_spare || name_has_suffix(name, STORE_UNFINISHED))
            unlinkat(store->folder, name, 0);
    }
    if (in_use || has_trace_of_boot(buffer_cursor(&names), ""))
        return;
    unlinkat(store->folder, STORE_FORMAT, 0);
    rmdir(store->path.text);
}
