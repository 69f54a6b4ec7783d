/* The text of the source files that debug information names. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    char *path;
    int64_t changed_at; /* seconds since 1970 */
    char **lines;
    guint line_count;
} SourceText;

/* Looks below each of `folders` (NULL or NULL-terminated) for ever shorter ends of `path`, and then
 * at `path` itself. Reads only what is named like source code, and lies below one of `folders`, the
 * current folder or /usr. NULL if there is none such. */
SourceText *source_text_find(const char *path, char *const *folders);
void source_text_free(SourceText *text);
