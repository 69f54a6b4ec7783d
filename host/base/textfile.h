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

/* Takes a hexadecimal number, with or without 0x, and the spaces on both sides of it. The line
 * fails unless a space follows the number. */
uint64_t textfile_take_hex(Cursor *line);
