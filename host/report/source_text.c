#include "host/report/source_text.h"

#include <stdlib.h>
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

static bool is_named_like_source(const char *path)
{
    return g_regex_match_simple(
        "\\.([ch](c|h|pp|xx|\\+\\+)?|in[cl]|[it]pp|tcc|def|mm?|s|asm|cuh?|rs|go|zig|swift|kt|d|"
        "f(or|[0-9]{2})?|ad[abs]|pas|nim|mli?|hs|pyx|[ly])$|^/usr/include/",
        path, G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_DOLLAR_ENDONLY, 0);
}

/* Both are resolved. What lies in a hidden folder, such as .ssh, does not count. */
static bool is_below(const char *path, const char *folder)
{
    g_autofree char *real = realpath(folder, NULL);
    if (!real || !g_str_has_prefix(path, real))
        return false;
    const char *rest = g_str_equal(real, "/") ? path : path + strlen(real);
    return *rest == '/' && !strstr(rest, "/.");
}

/* A device's binary can name any file as its source. */
static SourceText *read_if_allowed(const char *path, char *const *folders)
{
    g_autofree char *real = realpath(path, NULL);
    if (!real || !is_named_like_source(real))
        return NULL;
    bool is_allowed = is_below(real, ".") || is_below(real, "/usr");
    for (; folders && *folders; folders++)
        is_allowed |= is_below(real, *folders);
    return is_allowed ? read_source(real) : NULL;
}

SourceText *source_text_find(const char *path, char *const *folders)
{
    for (const char *end = path; folders && *end; end = strchrnul(end + 1, '/')) {
        for (char *const *folder = folders; *folder; folder++) {
            g_autofree char *candidate = g_build_filename(*folder, end, NULL);
            SourceText *text = read_if_allowed(candidate, folders);
            if (text)
                return text;
        }
    }
    return read_if_allowed(path, folders);
}

void source_text_free(SourceText *text)
{
    if (!text)
        return;
    g_free(text->path);
    g_strfreev(text->lines);
    g_free(text);
}
