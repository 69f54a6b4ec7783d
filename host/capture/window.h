/* The last few seconds of a recording that goes on without end, as a recording of their own.
 *
 * The window takes records from the growing file, and gives their disk space back. It keeps the
 * samples of the latest steps, and the other records for as long as their process matters. */
#pragma once

#include <stdint.h>

#include "host/base/error.h"

typedef struct Window Window;

/* `path` is a recording that PerfWriter has published. It may be unlinked afterwards. */
Window *window_new(const char *path, unsigned steps, GError **error);
void window_free(Window *window);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Window, window_free)

/* Takes in what the file has gained as one step, and lets the oldest step go. */
bool window_advance(Window *window, GError **error);

void window_forget_samples(Window *window);

/* A file in memory that holds the window as of its last advance. */
const char *window_path(const Window *window);
