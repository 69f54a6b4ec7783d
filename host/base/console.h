/* How code below the command line reaches the user, since only host/cli prints. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    void (*notice)(const char *text);
    /* Replaces the progress line; NULL clears it. Shown only on a terminal. */
    void (*progress)(const char *text);
    /* Returns the line typed, for g_free, or NULL when there is no terminal to ask on. */
    char *(*ask)(const char *question, bool secret);
} Console;

/* A NULL console is silent. */
void console_notice(const Console *console, const char *format, ...) G_GNUC_PRINTF(2, 3);
void console_progress(const Console *console, const char *format, ...) G_GNUC_PRINTF(2, 3);
void console_progress_end(const Console *console);
char *console_ask(const Console *console, const char *question, bool secret);
