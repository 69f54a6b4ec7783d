#include "symfs/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/hash.h"
#include "symfs/checksum.h"
#include "symfs/usage.h"

enum {
    LOCK_PATIENCE_SECONDS = 120, /* without any progress by the other writer */
    LOCK_PAUSE_US = 10000,
    MAX_TURNS = 100000, /* other writers that may get the lock first */
};

struct SymfsFile {
    char *path;
    char *partial_path; /* NULL once committed */
    int fd;
    uint64_t size;
    XXH3_state_t *content;
};

static bool fail(GError **error, const char *action, const char *path)
{
    const int cause = errno;
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                "cannot %s %s: %s; make room there, or choose another folder with --symfs or "
                "DEVPROF_CACHE",
                action, path, g_strerror(cause));
    return false;
}

/* Kernel addresses and private binaries are for their owner only. */
static bool make_folder(const char *path, GError **error)
{
    return g_mkdir_with_parents(path, S_IRWXU) == 0 || fail(error, "make", path);
}

static bool store_prepare(const char *store, GError **error)
{
    g_autofree char *path = g_build_filename(store, "version", NULL);
    g_autofree char *version = g_strdup_printf("%d\n", SYMFS_FORMAT_VERSION);
    return symfs_store_check(store, error) &&
           (g_file_test(path, G_FILE_TEST_EXISTS) ||
            symfs_store_bytes(path, version, strlen(version), error));
}

Symfs *symfs_open(const char *folder, const char *device, GError **error)
{
    g_autoptr(Symfs) symfs = g_new0(Symfs, 1);
    symfs->store = symfs_store_path(folder);
    symfs->job = usage_begin_job(symfs->store);
    symfs->view = folder ? g_strdup(folder) : symfs_device_view_path(device);
    if (folder)
        symfs->cache_store = symfs_store_path(NULL);
    if (folder && !symfs_store_check(symfs->cache_store, NULL))
        g_clear_pointer(&symfs->cache_store, g_free);
    return store_prepare(symfs->store, error) && make_folder(symfs->view, error)
               ? g_steal_pointer(&symfs)
               : NULL;
}

void symfs_free(Symfs *symfs)
{
    if (symfs->job >= 0)
        close(symfs->job);
    g_free(symfs->store);
    g_free(symfs->view);
    g_free(symfs->cache_store);
    g_free(symfs);
}

static bool lock_patiently(int fd)
{
    int64_t deadline = 0;
    for (off_t size = -1; flock(fd, LOCK_EX | LOCK_NB) != 0; g_usleep(LOCK_PAUSE_US)) {
        struct stat status;
        if (errno != EWOULDBLOCK || fstat(fd, &status) != 0)
            return false;
        if (status.st_size != size)
            deadline = g_get_monotonic_time() + (int64_t)LOCK_PATIENCE_SECONDS * G_USEC_PER_SEC;
        size = status.st_size;
        errno = ETIMEDOUT;
        if (g_get_monotonic_time() > deadline)
            return false;
    }
    return true;
}

/* Fails with ESTALE or ENOENT if the last holder removed the file meanwhile. A network file system
 * can say so in any of these calls. */
static int lock_partial(const char *path, bool waits)
{
    const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (fd < 0)
        return -1;
    struct stat held;
    struct stat named;
    if ((waits ? lock_patiently(fd) : flock(fd, LOCK_EX | LOCK_NB) == 0) && fstat(fd, &held) == 0 &&
        stat(path, &named) == 0) {
        errno = ESTALE;
        if (named.st_ino == held.st_ino && (!held.st_size || ftruncate(fd, 0) == 0))
            return fd;
    }
    close(fd);
    return -1;
}

/* The partial file is also the lock. One that a dead writer left is simply taken over. */
static int open_partial(const char *path, bool waits)
{
    int fd = lock_partial(path, waits);
    for (unsigned turn = 0; fd < 0 && (errno == ESTALE || errno == ENOENT) && turn < MAX_TURNS;
         turn++)
        fd = lock_partial(path, waits);
    return fd;
}

static SymfsFile *file_new(const char *path, bool waits)
{
    g_autofree char *partial_path = g_strconcat(path, SYMFS_PARTIAL_SUFFIX, NULL);
    const int fd = open_partial(partial_path, waits);
    if (fd < 0)
        return NULL;
    SymfsFile *file = g_new(SymfsFile, 1);
    *file = (SymfsFile){g_strdup(path), g_steal_pointer(&partial_path), fd, 0, XXH3_createState()};
    XXH3_128bits_reset(file->content);
    return file;
}

SymfsFile *symfs_file_begin(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    if (!make_folder(folder, error))
        return NULL;
    SymfsFile *file = file_new(path, true);
    if (!file)
        fail(error, "write", path);
    return file;
}

SymfsFile *symfs_file_try(const char *path, bool *is_busy)
{
    SymfsFile *file = file_new(path, false);
    *is_busy = !file && errno == EWOULDBLOCK;
    return file;
}

bool symfs_file_write(SymfsFile *file, const void *data, size_t size, GError **error)
{
    for (const uint8_t *at = data; size > 0;) {
        const ssize_t length = write(file->fd, at, size);
        if (length < 0)
            return fail(error, "write", file->path);
        XXH3_128bits_update(file->content, at, (size_t)length);
        at += length;
        size -= (size_t)length;
        file->size += (uint64_t)length;
    }
    return true;
}

Identity symfs_file_identity(const SymfsFile *file)
{
    return identity_of_file(file->fd);
}

Identity symfs_file_content(const SymfsFile *file)
{
    return identity_from_hashed(file->content);
}

uint64_t symfs_file_size(const SymfsFile *file)
{
    return file->size;
}

bool symfs_file_commit(SymfsFile *file, GError **error)
{
    checksum_attach(file->fd, symfs_file_content(file));
    /* A build id would not reveal a tail that a power cut had lost. */
    if (fdatasync(file->fd) != 0 || rename(file->partial_path, file->path) != 0)
        return fail(error, "write", file->path);
    g_clear_pointer(&file->partial_path, g_free);
    return true;
}

void symfs_file_free(SymfsFile *file)
{
    if (file->partial_path)
        unlink(file->partial_path);
    close(file->fd);
    XXH3_freeState(file->content);
    g_free(file->partial_path);
    g_free(file->path);
    g_free(file);
}

bool symfs_store_bytes(const char *path, const void *data, size_t size, GError **error)
{
    g_autoptr(SymfsFile) file = symfs_file_begin(path, error);
    return file && symfs_file_write(file, data, size, error) && symfs_file_commit(file, error);
}

bool symfs_file_copy_from(SymfsFile *file, const char *source, GError **error)
{
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(source, FALSE, error);
    return mapped && symfs_file_write(file, g_mapped_file_get_contents(mapped),
                                      g_mapped_file_get_length(mapped), error);
}

uint64_t symfs_binary_size(const char *store, const Identity *identity)
{
    g_autofree char *path = symfs_binary_path(store, identity);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const Identity found = identity_of_file(fd);
    const off_t size = lseek(fd, 0, SEEK_END);
    close(fd);
    return identity_equal(&found, identity) ? (uint64_t)size : 0;
}
