#include "agent/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

void fd_close(int *fd)
{
    const int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int fd_steal(int *fd)
{
    const int stolen = *fd;
    *fd = -1;
    return stolen;
}

bool fd_write_all(int fd, const void *data, size_t size)
{
    for (const uint8_t *at = data; size > 0;) {
        const ssize_t length = write(fd, at, size);
        if (length >= 0) {
            at += length;
            size -= (size_t)length;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

bool fd_read_all(int fd, Buffer *out)
{
    enum {
        READ_SIZE = 16384
    };
    /* Most files are a few bytes, and musl maps and unmaps pages for each large allocation. */
    uint8_t chunk[READ_SIZE];
    ssize_t length;
    while ((length = read(fd, chunk, sizeof chunk)) > 0)
        buffer_put(out, chunk, (size_t)length);
    return length == 0;
}

Path path_format(const char *format, ...)
{
    Path path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

bool file_read(const char *path, Buffer *out)
{
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && fd_read_all(fd, out);
}

char *file_read_line(const char *path, Buffer *out)
{
    out->size = 0;
    if (!file_read(path, out))
        return NULL;
    if (out->size && out->data[out->size - 1] == '\n')
        out->size--;
    return buffer_text(out);
}

bool file_write_line(const char *path, const char *text)
{
    AUTO_FD fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    const Path line = path_format("%s\n", text);
    return fd >= 0 && fd_write_all(fd, line.text, strlen(line.text));
}

static int open_regular_at(int folder, const char *path, bool follows_link)
{
    struct stat status;
    if (fstatat(folder, path, &status, follows_link ? 0 : AT_SYMLINK_NOFOLLOW) != 0)
        return -1;
    errno = EINVAL;
    const int flags =
        O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | (follows_link ? 0 : O_NOFOLLOW);
    return S_ISREG(status.st_mode) ? openat(folder, path, flags) : -1;
}

int file_open_regular(const char *path)
{
    return open_regular_at(AT_FDCWD, path, true);
}

int file_open_as_reported(const char *root, const char *path)
{
    AUTO_FD folder = open(root, O_PATH | O_CLOEXEC);
    Path parts = path_format("%s", path);
    char *rest = parts.text;
    const char *name = strsep(&rest, "/");
    for (; folder >= 0 && rest; name = strsep(&rest, "/")) {
        if (!*name)
            continue;
        AUTO_FD parent = folder;
        folder = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return folder < 0 ? -1 : open_regular_at(folder, name, false);
}

bool folder_list(const char *path, Buffer *names)
{
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            buffer_string(names, entry->d_name);
    closedir(folder);
    return true;
}

pid_t pid_parse(const char *text)
{
    char *end;
    const long number = strtol(text, &end, 10);
    return !*end && number > 0 && number < INT_MAX ? (pid_t)number : 0;
}

long proc_status_number(pid_t pid, const char *field)
{
    AUTO_BUFFER status = {0};
    if (!file_read(path_format("/proc/%d/status", pid).text, &status))
        return -1;
    char *line = strstr(buffer_text(&status), path_format("\n%s:\t", field).text);
    if (!line)
        return -1;
    *strchrnul(line + 1, '\n') = '\0';
    return strtol(strrchr(line, '\t'), NULL, 10);
}

const char *boot_id_read(Buffer *out)
{
    const char *id = file_read_line("/proc/sys/kernel/random/boot_id", out);
    return id ? id : "";
}

uint64_t timespec_ns(const struct timespec *time)
{
    return (uint64_t)time->tv_sec * NS_PER_SECOND + (uint64_t)time->tv_nsec;
}

static uint64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return timespec_ns(&now);
}

uint64_t clock_now_ns(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

uint64_t clock_wall_ns(uint64_t monotonic_ns)
{
    const uint64_t age = clock_now_ns() - monotonic_ns;
    return clock_read(CLOCK_REALTIME) - age;
}

void sleep_ms(unsigned milliseconds)
{
    poll(NULL, 0, (int)milliseconds);
}

pthread_t thread_start(void *(*run)(void *), void *argument)
{
    enum {
        STACK_SIZE = 512 << 10
    }; /* musl's default is too small to hash a file on */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_t thread;
    const int result = pthread_create(&thread, &attributes, run, argument);
    if (result != 0) {
        fprintf(stderr, "the agent cannot start a thread: %s\n", strerror(result));
        _exit(EXIT_FAILURE);
    }
    pthread_attr_destroy(&attributes);
    return thread;
}
