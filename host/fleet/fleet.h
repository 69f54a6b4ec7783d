/* One job on many devices at once. */
#pragma once

#include "host/fleet/roster.h"
#include "host/fleet/summary.h"

typedef struct {
    const Roster *roster;
    const char *folder;
    guint at_once;
    double timeout_seconds;
    const Console *console;
    /* Does the job in the device's own process, whose output goes to a log in `folder`, and adds to
     * `runs` the summary of each recording. */
    bool (*record)(void *context, const Member *member, const char *folder, json_t *runs,
                   GError **error);
    void *context;
} Fleet;

/* The rows of the summary, in the roster's order. Fails only if the folders cannot be made. */
json_t *fleet_run(const Fleet *fleet, GError **error);
