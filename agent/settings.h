/* Device settings that the agent changes and puts back. A setting is a file under /proc or /sys,
 * or an Android property (see property.h).
 *
 * The old value goes into a journal on the device before anything changes, and each agent that
 * relies on the change holds a shared lock on that entry. Whoever finds an entry that nobody holds
 * restores it: the last job to finish, the guardian of a killed one, or the next run. */
#pragma once

#include "agent/failure.h"

/* Gives the setting `value` until the returned descriptor is closed and settings_restore runs.
 * An empty value for a property only notes its state, to be put back. Returns -1 on failure. */
int setting_hold(const char *name, const char *value, Failure *failure);

/* Restores what nobody holds, with a line in `restored` for each. */
bool settings_restore(Buffer *restored, Failure *failure);

/* Gives the same lines, and changes nothing. */
void settings_list_abandoned(Buffer *abandoned);
