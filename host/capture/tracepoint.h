/* Tracepoints, from the device's tracefs. */
#pragma once

#include "host/capture/event.h"

/* The "system:name" of each tracepoint that a pattern with * and ? matches, for g_strfreev. NULL,
 * with the reason, if tracefs cannot be read. */
char **tracepoint_names(Session *session, const char *pattern, GError **error);

/* Makes `event` the tracepoint "system:name". */
bool tracepoint_resolve(Session *session, Event *event, const char *name, GError **error);

/* The content of FEATURE_TRACING_DATA, which is nothing unless one of `events` is a tracepoint. */
void tracepoint_put_formats(Session *session, const GPtrArray *events, Buffer *out);
