#include "host/perfdata/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <jansson.h>
#include <minizip/unzip.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "symfs/symfs.h"

#define FOLDER_PREFIX "devprof-archive-"
#define ASK_FOR_OURS "; ask for one that devprof made"
#define ZIP_MAGIC "PK\3\4"

enum {
    CHUNK_SIZE = 1 << 18,
    MAX_MANIFEST_SIZE = 1 << 16,
    MAX_MEMBERS = 100000,
    MAX_DEPTH = 64,
    MAX_RATIO = 500, /* we pack even zeros by less than half of that */
    SIZE_AT_ANY_RATIO = 16 << 20,
    MAX_OPEN_FOLDERS = 16,
    SECONDS_TO_LOCK = 60, /* a younger folder may be one that its maker has yet to lock */
};

bool archive_is_zip(const char *path)
{
    char start[sizeof ZIP_MAGIC] = "";
    /* Reading a pipe would take bytes from the recording. */
    const int fd =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    const bool is_zip = read(fd, start, strlen(ZIP_MAGIC)) > 0 && g_str_equal(start, ZIP_MAGIC);
    close(fd);
    return is_zip;
}

static bool fail_as_damaged(GError **error)
{
    return FAIL(error, STATUS_FAILED, "the archive is cut short or damaged; copy it again");
}

static bool fail_to_unpack(int cause, GError **error)
{
    return FAIL(error, STATUS_FAILED, "cannot unpack it in %s: %s; set TMPDIR", g_get_tmp_dir(),
                g_strerror(cause));
}

static bool check_format(unzFile zip, GError **error)
{
    if (unzLocateFile(zip, ARCHIVE_MANIFEST, true) != UNZ_OK)
        return FAIL(error, STATUS_FAILED,
                    "it is a zip file that 'devprof archive' did not make; unpack it, and name "
                    "the recording");
    g_autofree char *text = g_malloc(MAX_MANIFEST_SIZE);
    const int size =
        unzOpenCurrentFile(zip) == UNZ_OK ? unzReadCurrentFile(zip, text, MAX_MANIFEST_SIZE) : 0;
    unzCloseCurrentFile(zip);
    json_auto_t *manifest = json_loadb(text, MAX(size, 0), 0, NULL);
    const json_int_t format = json_integer_value(json_object_get(manifest, "format"));
    if (format > ARCHIVE_FORMAT_VERSION)
        return FAIL(error, STATUS_FAILED,
                    "the archive has format %lld, and this devprof reads up to %d; upgrade devprof",
                    format, ARCHIVE_FORMAT_VERSION);
    return format > 0 || fail_as_damaged(error);
}

/* Where the current member belongs, for g_free. */
static char *member_path(unzFile zip, const char *folder, uint64_t *size, GError **error)
{
    unz_file_info64 info;
    char name[PATH_MAX] = "";
    if (unzGetCurrentFileInfo64(zip, &info, name, sizeof name - 1, NULL, 0, NULL, 0) != UNZ_OK) {
        fail_as_damaged(error);
        return NULL;
    }
    *size = info.uncompressed_size;
    char *path = name[0] != '/' ? symfs_path_below(folder, name) : NULL;
    if (!path)
        error_set(error, STATUS_FAILED, "its member '%s' leads outside the archive" ASK_FOR_OURS,
                  name);
    return path;
}

/* `name` starts with a slash, unless it is empty. */
static bool is_too_deep(const char *name)
{
    unsigned depth = 0;
    for (; *name; name++)
        depth += *name == '/';
    return depth > MAX_DEPTH + 1;
}

/* Before anything is written. The library never inflates a member beyond its stated size. */
static bool check_members(unzFile zip, uint64_t zip_size, const char *folder, GError **error)
{
    struct statvfs disk;
    if (statvfs(folder, &disk) != 0)
        return fail_to_unpack(errno, error);
    const uint64_t limit = SIZE_AT_ANY_RATIO + zip_size * MAX_RATIO;
    uint64_t total = 0;
    int status = unzGoToFirstFile(zip);
    for (unsigned count = 0; status == UNZ_OK; count++) {
        uint64_t size;
        g_autofree char *path = member_path(zip, folder, &size, error);
        if (!path)
            return false;
        if (count == MAX_MEMBERS || is_too_deep(path + strlen(folder)))
            return FAIL(error, STATUS_FAILED,
                        "it has more than %d members, or more than %d nested folders" ASK_FOR_OURS,
                        MAX_MEMBERS, MAX_DEPTH);
        if (size > limit - total)
            return FAIL(error, STATUS_FAILED,
                        "it unpacks to more than %d times its size" ASK_FOR_OURS, MAX_RATIO);
        total += size;
        status = unzGoToNextFile(zip);
    }
    if (total > (uint64_t)disk.f_bavail * disk.f_frsize)
        return fail_to_unpack(ENOSPC, error);
    return status == UNZ_END_OF_LIST_OF_FILE || fail_as_damaged(error);
}

static bool copy_member(unzFile zip, uint64_t size, FILE *out, GError **error)
{
    g_autofree char *chunk = g_malloc(CHUNK_SIZE);
    if (unzOpenCurrentFile(zip) != UNZ_OK)
        return fail_as_damaged(error);
    for (int count; (count = unzReadCurrentFile(zip, chunk, CHUNK_SIZE)) > 0; size -= count)
        if (fwrite(chunk, count, 1, out) != 1)
            return fail_to_unpack(errno, error);
    if (fflush(out) != 0)
        return fail_to_unpack(errno, error);
    return (unzCloseCurrentFile(zip) == UNZ_OK && size == 0) || fail_as_damaged(error);
}

/* Whatever its attributes say, a member becomes a plain file, so no link can lead outside. */
static bool unpack_member(unzFile zip, const char *folder, GError **error)
{
    uint64_t size;
    g_autofree char *path = member_path(zip, folder, &size, error);
    if (!path || g_str_has_suffix(path, "/"))
        return path;
    g_autofree char *parent = g_path_get_dirname(path);
    FILE *out = g_mkdir_with_parents(parent, S_IRWXU) == 0 ? fopen(path, "wxe") : NULL;
    if (!out)
        return errno == EEXIST || errno == ENOTDIR || errno == ENAMETOOLONG
                   ? fail_as_damaged(error)
                   : fail_to_unpack(errno, error);
    const bool copied = copy_member(zip, size, out, error);
    fclose(out);
    return copied;
}

static bool unpack_members(unzFile zip, const char *folder, GError **error)
{
    for (int status = unzGoToFirstFile(zip); status == UNZ_OK; status = unzGoToNextFile(zip))
        if (!unpack_member(zip, folder, error))
            return false;
    g_autofree char *recording = g_build_filename(folder, ARCHIVE_RECORDING, NULL);
    return g_file_test(recording, G_FILE_TEST_EXISTS) || fail_as_damaged(error);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    remove(path);
    return 0;
}

void archive_free(Archive *archive)
{
    if (archive->lock >= 0) {
        nftw(archive->folder, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
        close(archive->lock);
    }
    g_free(archive->folder);
    g_free(archive);
}

/* Takes over `folder`. The lock is -1 if another process has it. */
static Archive *lock_folder(char *folder)
{
    Archive *archive = g_new(Archive, 1);
    *archive = (Archive){folder, open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
    if (archive->lock >= 0 && flock(archive->lock, LOCK_EX | LOCK_NB) != 0) {
        close(archive->lock);
        archive->lock = -1;
    }
    return archive;
}

static void remove_abandoned_folders(void)
{
    g_autoptr(GDir) listing = g_dir_open(g_get_tmp_dir(), 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(g_get_tmp_dir(), name, NULL);
        struct stat status;
        if (fnmatch(FOLDER_PREFIX "??????.unpacked", name, 0) == 0 && lstat(path, &status) == 0 &&
            status.st_uid == getuid() && status.st_mtime < time(NULL) - SECONDS_TO_LOCK)
            archive_free(lock_folder(g_steal_pointer(&path)));
    }
}

Archive *archive_unpack(const char *path, GError **error)
{
    remove_abandoned_folders();
    g_autofree char *folder =
        g_build_filename(g_get_tmp_dir(), FOLDER_PREFIX "XXXXXX.unpacked", NULL);
    if (!g_mkdtemp(folder)) {
        fail_to_unpack(errno, error);
        return NULL;
    }
    g_autoptr(Archive) archive = lock_folder(g_steal_pointer(&folder));
    struct stat status;
    unzFile zip = stat(path, &status) == 0 ? unzOpen64(path) : NULL;
    if (!zip) {
        fail_as_damaged(error);
        return NULL;
    }
    const bool unpacked = check_format(zip, error) &&
                          check_members(zip, status.st_size, archive->folder, error) &&
                          unpack_members(zip, archive->folder, error);
    unzClose(zip);
    return unpacked ? g_steal_pointer(&archive) : NULL;
}
