#include "host/report/source_text.h"

#include <sys/stat.h>

#include "host/base/textfile.h"

enum {
    MAX_SOURCE_BYTES = 64 << 20
};

static SourceText *read_source(const char *path)
{
    /* The path comes from a device, so it may name a FIFO or a file of /proc. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size ||
        status.st_size > MAX_SOURCE_BYTES)
        return NULL;
    g_autoptr(GBytes) bytes = textfile_read(path, NULL);
    if (!bytes || !g_bytes_get_size(bytes))
        return NULL;
    g_autofree char *whole = g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    SourceText *text = g_new(SourceText, 1);
    *text = (SourceText){g_strdup(path), status.st_mtime, g_strsplit_set(whole, "\n", -1), 0};
    text->line_count = g_strv_length(text->lines);
    return text;
}

SourceText *source_text_find(const char *path, char *const *folders)
{
    for (const char *end = path; folders && *end; end = strchrnul(end + 1, '/')) {
        for (char *const *folder = folders; *folder; folder++) {
            g_autofree char *candidate = g_build_filename(*folder, end, NULL);
            SourceText *text = read_source(candidate);
            if (text)
                return text;
        }
    }
    return read_source(path);
}

void source_text_free(SourceText *text)
{
    if (!text)
        return;
    g_free(text->path);
    g_strfreev(text->lines);
    g_free(text);
}
