/* What `top` shows, as lines of text. */
#pragma once

#include "host/capture/live.h"
#include "host/cli/screen.h"
#include "host/report/report.h"

typedef struct {
    const char *device;
    LiveUpdate update; /* without a profile before the first step */
    uint32_t event;    /* counts on, past the last */
    SortOrder sort;
    bool has_stacks;
    bool ranks_by_total;
    bool is_paused;
} TopView;

/* Fills a screen, with colours and the keys, and without a last newline. For g_free. */
char *top_view_screen(const TopView *view, ScreenSize size);

/* Plain lines for a file or a pipe. For g_free. */
char *top_view_text(const TopView *view, unsigned entries);
