/* Text files as people save them: with a byte-order mark, in UTF-16 (PowerShell's `>`), with any
 * kind of line end, with blank lines and stray spaces. */
#pragma once

#include "host/base/error.h"
#include "proto/cursor.h"

/* The file as UTF-8 without a byte-order mark. It does not end in a NUL. `path` may be a pipe. */
GBytes *textfile_read(const char *path, GError **error);

Cursor textfile_cursor(GBytes *text);

static inline bool textfile_is_space(uint8_t byte)
{
    return byte <= ' ';
}

static inline void textfile_skip_spaces(Cursor *line)
{
    while (line->at < line->end && textfile_is_space(*line->at))
        line->at++;
}

/* Takes the next line that is not blank, without the spaces at its end. */
static inline bool textfile_next_line(Cursor *text, Cursor *line)
{
    while (cursor_left(text)) {
        const uint8_t *newline = memchr(text->at, '\n', cursor_left(text));
        *line = (Cursor){text->at, newline ? newline : text->end, false};
        text->at = newline ? newline + 1 : text->end;
        while (line->at < line->end && textfile_is_space(line->end[-1]))
            line->end--;
        if (cursor_left(line))
            return true;
    }
    return false;
}

/* Eight lower-case digits at once, since a kallsyms holds two million of them. */
static inline bool textfile_take_eight_digits(Cursor *line, uint64_t *value)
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

/* Takes a hexadecimal number, with or without 0x, and the spaces on both sides of it. The line
 * fails unless a space follows the number. */
G_ALWAYS_INLINE static inline uint64_t textfile_take_hex(Cursor *line)
{
    uint64_t value = 0;
    textfile_skip_spaces(line);
    if (cursor_left(line) > 2 && (line->at[1] == 'x' || line->at[1] == 'X') && line->at[0] == '0')
        line->at += 2;
    const uint8_t *start = line->at;
    if (textfile_take_eight_digits(line, &value))
        textfile_take_eight_digits(line, &value);
    while (line->at < line->end && g_ascii_isxdigit(*line->at))
        value = value << 4 | (uint64_t)g_ascii_xdigit_value((char)*line->at++);
    if (line->at == start || (size_t)(line->at - start) > 2 * sizeof value || !cursor_left(line) ||
        !textfile_is_space(*line->at))
        cursor_fail(line);
    textfile_skip_spaces(line);
    return value;
}
