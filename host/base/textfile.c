#include "host/base/textfile.h"

#include <sys/stat.h>

static GBytes *read_bytes(const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
        g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
        return file ? g_mapped_file_get_bytes(file) : NULL;
    }
    /* Pipes and the files of /proc have no size. */
    char *text = NULL;
    gsize size = 0;
    return g_file_get_contents(path, &text, &size, error) ? g_bytes_new_take(text, size) : NULL;
}

static bool starts_with(GBytes *bytes, const char *mark)
{
    gsize size = 0;
    const void *data = g_bytes_get_data(bytes, &size);
    return size >= strlen(mark) && memcmp(data, mark, strlen(mark)) == 0;
}

static GBytes *to_utf8(GBytes *raw, GError **error)
{
    static const char utf8_mark[] = "\xef\xbb\xbf";
    gsize size = 0;
    const char *data = g_bytes_get_data(raw, &size);
    if (starts_with(raw, utf8_mark))
        return g_bytes_new_from_bytes(raw, strlen(utf8_mark), size - strlen(utf8_mark));
    if (!starts_with(raw, "\xff\xfe") && !starts_with(raw, "\xfe\xff"))
        return g_bytes_ref(raw);
    char *text = g_convert(data, (gssize)size, "UTF-8", "UTF-16", NULL, &size, error);
    return text ? g_bytes_new_take(text, size) : NULL;
}

/* Takes `text`. Only a file without any line feed can have carriage returns as its line ends. */
static GBytes *with_line_feeds(GBytes *text)
{
    gsize size = 0;
    const char *data = g_bytes_get_data(text, &size);
    if (size == 0 || memchr(data, '\n', size))
        return text;
    char *copy = g_bytes_unref_to_data(text, &size);
    for (size_t i = 0; i < size; i++)
        if (copy[i] == '\r')
            copy[i] = '\n';
    return g_bytes_new_take(copy, size);
}

GBytes *textfile_read(const char *path, GError **error)
{
    g_autoptr(GBytes) raw = read_bytes(path, error);
    if (!raw)
        return NULL;
    GBytes *text = to_utf8(raw, error);
    if (!text) {
        g_prefix_error(error, "%s is not valid UTF-16: ", path);
        return NULL;
    }
    return with_line_feeds(text);
}

Cursor textfile_cursor(GBytes *text)
{
    gsize size = 0;
    const void *data = g_bytes_get_data(text, &size);
    return cursor_over(data, size);
}
