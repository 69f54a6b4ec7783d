#include "host/perfdata/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    COPY_SIZE = 1 << 16,
    MAGIC_STEM_SIZE = 4
};

GBytes *input_map_open_file(int fd, GError **error)
{
    g_autoptr(GMappedFile) mapping = g_mapped_file_new_from_fd(fd, FALSE, error);
    return mapping ? g_mapped_file_get_bytes(mapping) : NULL;
}

static bool write_all(int fd, const char *data, size_t size)
{
    while (size) {
        const ssize_t written = write(fd, data, size);
        if (written < 0)
            return false;
        data += written;
        size -= (size_t)written;
    }
    return true;
}

static bool copy_stream(int from, int to, GError **error)
{
    g_autofree char *buffer = g_malloc(COPY_SIZE);
    ssize_t size;
    for (bool first = true; (size = read(from, buffer, COPY_SIZE)) > 0; first = false) {
        if (!write_all(to, buffer, (size_t)size))
            return FAIL(error, STATUS_FAILED, "cannot copy it to %s: %s; set TMPDIR",
                        g_get_tmp_dir(), g_strerror(errno));
        /* Something else may never end, and its start is enough to refuse it. */
        if (first && memcmp(buffer, "PERF", MIN((size_t)size, MAGIC_STEM_SIZE)) != 0)
            return true;
    }
    return size == 0 || FAIL(error, STATUS_FAILED, "%s", g_strerror(errno));
}

static int open_copy(int fd, GError **error)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "devprof-XXXXXX", NULL);
    const int copy = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (copy < 0) {
        error_set(error, STATUS_FAILED, "cannot copy it to %s: %s; set TMPDIR", g_get_tmp_dir(),
                  g_strerror(errno));
        return -1;
    }
    unlink(path);
    if (copy_stream(fd, copy, error))
        return copy;
    close(copy);
    return -1;
}

int input_open(const char *path, GError **error)
{
    const int fd = g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        const bool missing = errno == ENOENT || errno == ENOTDIR;
        error_set(error, missing ? STATUS_USAGE : STATUS_FAILED, "%s%s", g_strerror(errno),
                  missing ? "; name a recording, or make one with 'devprof record'" : "");
        return -1;
    }
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        return fd;
    int copy = -1;
    if (isatty(fd))
        error_set(error, STATUS_USAGE, "it is a terminal; pipe a recording in, or use -i FILE");
    else
        copy = open_copy(fd, error);
    close(fd);
    return copy;
}

GBytes *input_map(const char *path, GError **error)
{
    const int fd = input_open(path, error);
    if (fd < 0)
        return NULL;
    GBytes *bytes = input_map_open_file(fd, error);
    close(fd);
    return bytes;
}

void input_release(Cursor bytes)
{
    const size_t into_page = (uintptr_t)bytes.at % (uintptr_t)getpagesize();
    if (cursor_left(&bytes))
        madvise((void *)(bytes.at - into_page), cursor_left(&bytes) + into_page, MADV_DONTNEED);
}
