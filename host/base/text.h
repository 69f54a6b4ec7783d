/* Text from devices and recordings, made safe to show. */
#pragma once

#include <glib.h>

/* Appends `text` with control characters and invalid UTF-8 written as \xNN. Returns how many
 * characters it added. */
size_t text_append_printable(GString *out, const char *text);

/* The same as a new string, for g_free. */
char *text_printable(const char *text);
