#include <errno.h>
#include <fcntl.h>
#include <minizip/zip.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/perfdata/archive.h"

enum {
    CHUNK_SIZE = 1 << 20,
    MADE_ON_UNIX = 3 << 8,
    NAME_IS_UTF8 = 1 << 11,
    UNIX_MODE_SHIFT = 16,
};

struct ArchiveWriter {
    char *path;
    int fd;
    char *temporary_path;
    zipFile zip;
};

static bool fail_to_write(const ArchiveWriter *writer, GError **error)
{
    return FAIL(error, STATUS_FAILED, "cannot write %s: %s; choose another place with -o",
                writer->path, g_strerror(errno));
}

ArchiveWriter *archive_writer_open(const char *path, GError **error)
{
    g_autoptr(ArchiveWriter) writer = g_new0(ArchiveWriter, 1);
    writer->path = g_strdup(path);
    g_autofree char *temporary = g_strconcat(path, ".XXXXXX", NULL);
    writer->fd = g_mkstemp_full(temporary, O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (writer->fd >= 0) {
        writer->temporary_path = g_steal_pointer(&temporary);
        writer->zip = zipOpen64(writer->temporary_path, APPEND_STATUS_CREATE);
    }
    if (!writer->zip) {
        fail_to_write(writer, error);
        return NULL;
    }
    return g_steal_pointer(&writer);
}

ArchiveWriter *archive_writer_new(const char *path, GError **error)
{
    g_autoptr(ArchiveWriter) writer = archive_writer_open(path, error);
    if (!writer)
        return NULL;
    static const char format[] = "{\"format\": %d, \"made_by\": \"devprof " DEVPROF_VERSION "\"}\n";
    char *text = g_strdup_printf(format, ARCHIVE_FORMAT_VERSION);
    g_autoptr(GBytes) manifest = g_bytes_new_take(text, strlen(text));
    return archive_writer_add(writer, ARCHIVE_MANIFEST, manifest, error) ? g_steal_pointer(&writer)
                                                                         : NULL;
}

bool archive_writer_add(ArchiveWriter *writer, const char *member, GBytes *content, GError **error)
{
    gsize size;
    const char *data = g_bytes_get_data(content, &size);
    /* The format's first day, so that equal content gives equal archives. */
    const zip_fileinfo info = {.tmz_date = {.tm_mday = 1},
                               .external_fa = (uLong)(S_IFREG | S_IRUSR | S_IWUSR)
                                              << UNIX_MODE_SHIFT};
    int status = zipOpenNewFileInZip4_64(
        writer->zip, member, &info, NULL, 0, NULL, 0, NULL, Z_DEFLATED, Z_BEST_SPEED, false,
        -MAX_WBITS, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY, NULL, 0, MADE_ON_UNIX,
        g_utf8_validate(member, -1, NULL) ? NAME_IS_UTF8 : 0, size > G_MAXINT32);
    for (gsize at = 0; status == ZIP_OK && at < size; at += CHUNK_SIZE)
        status = zipWriteInFileInZip(writer->zip, data + at, (unsigned)MIN(size - at, CHUNK_SIZE));
    return (status == ZIP_OK && zipCloseFileInZip(writer->zip) == ZIP_OK) ||
           fail_to_write(writer, error);
}

bool archive_writer_finish(ArchiveWriter *writer, GError **error)
{
    /* The recording may well be deleted next. */
    if (zipClose(g_steal_pointer(&writer->zip), NULL) != ZIP_OK || fsync(writer->fd) != 0 ||
        rename(writer->temporary_path, writer->path) != 0)
        return fail_to_write(writer, error);
    g_clear_pointer(&writer->temporary_path, g_free);
    return true;
}

void archive_writer_free(ArchiveWriter *writer)
{
    if (writer->zip)
        zipClose(writer->zip, NULL);
    if (writer->temporary_path)
        unlink(writer->temporary_path);
    if (writer->fd >= 0)
        close(writer->fd);
    g_free(writer->temporary_path);
    g_free(writer->path);
    g_free(writer);
}
