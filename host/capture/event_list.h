/* The events that really open on a device, with the rights that we have. */
#pragma once

#include "host/capture/event.h"

typedef struct {
    char *name;
    const char *kind; /* "hardware", "software", "cache", "pmu" or "tracepoint" */
    bool samples;     /* else it only counts */
    bool user_only;
    bool needs_all_processes;
} ListedEvent;

/* An array of ListedEvent whose name contains, or whose kind is, one of the patterns, which may
 * have * and ?; all of them without patterns. `notes` gets a line for each kind that is out of
 * reach. */
GArray *events_list(Session *session, char *const *patterns, GPtrArray *notes, GError **error);
