#include "host/base/textfile.h"

#include <sys/stat.h>

enum {
    MAX_HEX_DIGITS = 16,
};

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

/* Eight digits at once, since a kallsyms holds two million of them. */
static inline bool take_eight_digits(Cursor *line, uint64_t *value)
{
    const uint64_t each = 0x0101010101010101U;
    uint64_t text;
    if (cursor_left(line) < sizeof text)
        return false;
    memcpy(&text, line->at, sizeof text);
    uint64_t digits = (text & 0x0f * each) + 9 * (text >> 6 & each);
    const uint64_t letters = (digits + 6 * each) >> 4 & each;
    const uint64_t written_back = digits + '0' * each + ('a' - '0' - 10) * letters;
    if (written_back != text || digits & 0xf0 * each)
        return false;
    digits = (digits << 4 | digits >> 8) & 0x00ff00ff00ff00ffU;
    digits = (digits << 8 | digits >> 16) & 0x0000ffff0000ffffU;
    *value = *value << 32 | (uint32_t)(digits << 16 | digits >> 32);
    line->at += sizeof text;
    return true;
}

uint64_t textfile_take_hex(Cursor *line)
{
    Cursor rest = *line;
    textfile_skip_spaces(&rest);
    if (cursor_left(&rest) > 2 && rest.at[0] == '0' && (rest.at[1] == 'x' || rest.at[1] == 'X'))
        rest.at += 2;
    const uint8_t *start = rest.at;
    uint64_t value = 0;
    if (take_eight_digits(&rest, &value))
        take_eight_digits(&rest, &value);
    while (rest.at < rest.end && g_ascii_isxdigit(*rest.at))
        value = value << 4 | (uint64_t)g_ascii_xdigit_value((char)*rest.at++);
    if (rest.at == start || rest.at - start > MAX_HEX_DIGITS || !cursor_left(&rest) ||
        !textfile_is_space(*rest.at))
        cursor_fail(&rest);
    textfile_skip_spaces(&rest);
    *line = rest;
    return value;
}
