/* The whole terminal, for a live view. It is given back as it was on every exit, and also on any
 * signal that would end the program, before that signal takes its usual course. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    unsigned columns, rows;
} ScreenSize;

/* False if there is no terminal to take: it must be standard input and output, and not dumb. */
bool screen_open(void);
bool screen_is_open(void);

/* Does nothing unless it is open. */
void screen_close(void);

ScreenSize screen_size(void);

/* `text` has at most a screenful of lines, none too wide. */
void screen_draw(const char *text);

/* The next key that was pressed, or zero. Ctrl-C is a key like any other. */
char screen_read_key(void);
