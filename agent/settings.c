#include "agent/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/property.h"
#include "agent/system.h"
#include "proto/hash.h"
#include "proto/memory.h"

/* The same for every agent of one user, whatever its environment. */
static const char *const journal_places[] = {"/run", "/dev",     "/data/local/tmp",
                                             "/tmp", "/var/tmp", "/dev/shm"};

static bool is_file(const char *name)
{
    return name[0] == '/';
}

static const char *setting_read(const char *name, Buffer *value)
{
    return is_file(name) ? file_read_line(name, value) : property_state_read(name, value);
}

static bool setting_satisfies(const char *name, const char *current, const char *wanted)
{
    return is_file(name) ? strcmp(current, wanted) == 0 : property_state_satisfies(current, wanted);
}

static bool setting_write(const char *name, const char *value)
{
    return is_file(name) ? file_write_line(name, value) : property_state_write(name, value);
}

static Path journal_path(size_t place)
{
    return path_format("%s/devprof-journal-%u", journal_places[place], (unsigned)geteuid());
}

/* Returns the folder, locked, or -1. One that another user could have written to is not ours. */
static int journal_lock(const char *path)
{
    enum {
        ATTEMPTS = 2000,
        PAUSE_MS = 5
    };
    AUTO_FD folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (folder < 0 || fstat(folder, &status) != 0)
        return -1;
    errno = EPERM;
    if (status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)))
        return -1;
    for (unsigned attempt = 0; flock(folder, LOCK_EX | LOCK_NB) != 0; attempt++) {
        if (attempt == ATTEMPTS)
            return -1;
        sleep_ms(PAUSE_MS);
    }
    /* The last holder may have removed the folder while we waited. */
    struct stat named;
    errno = ENOENT;
    return stat(path, &named) == 0 && named.st_ino == status.st_ino ? fd_steal(&folder) : -1;
}

static int journal_create(void)
{
    for (size_t place = 0; place < COUNT_OF(journal_places); place++) {
        const Path path = journal_path(place);
        while (mkdir(path.text, S_IRWXU) == 0 || errno == EEXIST) {
            const int folder = journal_lock(path.text);
            if (folder >= 0)
                return folder;
            if (errno != ENOENT)
                break;
        }
    }
    return -1;
}

typedef struct {
    Buffer bytes;
    const char *name;
    const char *old_value;
} Entry;

/* False for an entry that is unfinished, or from before a reboot, which reset the setting. */
static bool entry_read(int fd, Entry *entry)
{
    AUTO_BUFFER boot = {0};
    fd_read_all(fd, &entry->bytes);
    Cursor fields = buffer_cursor(&entry->bytes);
    const char *boot_id = cursor_string(&fields);
    entry->name = cursor_string(&fields);
    entry->old_value = cursor_string(&fields);
    return !fields.failed && strcmp(boot_id, boot_id_read(&boot)) == 0;
}

static bool entry_write(int fd, const char *name, const char *old_value)
{
    AUTO_BUFFER boot = {0};
    AUTO_BUFFER bytes = {0};
    buffer_string(&bytes, boot_id_read(&boot));
    buffer_string(&bytes, name);
    buffer_string(&bytes, old_value);
    return ftruncate(fd, 0) == 0 && pwrite(fd, bytes.data, bytes.size, 0) == (ssize_t)bytes.size;
}

int setting_hold(const char *name, const char *value, Failure *failure)
{
    AUTO_FD journal = journal_create();
    const Path file = path_format("%016" PRIx64, (uint64_t)XXH3_64bits(name, strlen(name)));
    AUTO_FD fd = journal < 0 ? -1 : openat(journal, file.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) {
        failure_set(failure, CAUSE_OTHER, "no place to write down the value of %s", name);
        return -1;
    }
    AUTO_BUFFER current = {0};
    if (!setting_read(name, &current)) {
        failure_set(failure, CAUSE_OTHER, "cannot read %s", name);
        return -1;
    }
    const bool differs = !setting_satisfies(name, buffer_text(&current), value);
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && differs) {
        errno = 0;
        failure_set(failure, CAUSE_OTHER, "another devprof job holds %s at %s", name,
                    buffer_text(&current));
        return -1;
    }
    Entry earlier = {0};
    /* What we do not change is not ours to put back, unless a tool that we run may change it. */
    const bool is_ours = differs || !*value;
    const bool noted =
        !is_ours || entry_read(fd, &earlier) || entry_write(fd, name, buffer_text(&current));
    buffer_clear(&earlier.bytes);
    if (!noted || flock(fd, LOCK_SH) != 0 || (differs && !setting_write(name, value))) {
        failure_set(failure, CAUSE_OTHER, "cannot set %s to %s", name, value);
        return -1;
    }
    return fd_steal(&fd);
}

static bool entry_restore(const Entry *entry, bool pretend, Buffer *restored, Failure *failure)
{
    AUTO_BUFFER current = {0};
    if (setting_read(entry->name, &current) && strcmp(buffer_text(&current), entry->old_value) == 0)
        return true;
    if (!pretend && !setting_write(entry->name, entry->old_value))
        return FAILED(failure, CAUSE_NOT_RESTORED, "cannot put %s back to %s", entry->name,
                      entry->old_value);
    buffer_printf(restored, "%s to %s\n", entry->name, entry->old_value);
    return true;
}

static bool journal_restore(const char *path, bool pretend, Buffer *restored, Failure *failure)
{
    AUTO_FD journal = journal_lock(path);
    if (journal < 0 && errno == EWOULDBLOCK)
        return FAILED(failure, CAUSE_NOT_RESTORED, "cannot lock %s", path);
    AUTO_BUFFER names = {0};
    if (journal < 0 || !folder_list(path, &names))
        return true;
    bool all = true;
    for (Cursor list = buffer_cursor(&names); cursor_left(&list);) {
        const char *file = cursor_string(&list);
        AUTO_FD fd = openat(journal, file, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0)
            continue;
        Entry entry = {0};
        if (entry_read(fd, &entry) && !entry_restore(&entry, pretend, restored, failure))
            all = false;
        else if (!pretend)
            unlinkat(journal, file, 0);
        buffer_clear(&entry.bytes);
    }
    rmdir(path);
    return all;
}

bool settings_restore(Buffer *restored, Failure *failure)
{
    bool all = true;
    for (size_t place = 0; place < COUNT_OF(journal_places); place++)
        all &= journal_restore(journal_path(place).text, false, restored, failure);
    return all;
}

void settings_list_abandoned(Buffer *abandoned)
{
    Failure ignored;
    for (size_t place = 0; place < COUNT_OF(journal_places); place++)
        journal_restore(journal_path(place).text, true, abandoned, &ignored);
}
