/* Android's system properties. Some are settings: init reacts to them, a moment later, by writing
 * sysctls that the agent may not write itself.
 *
 * The value of such a setting is its whole state, so that all of it can be put back: the property's
 * own value, then ", NAME=VALUE" for each related property and each sysctl that follows. */
#pragma once

#include "proto/buffer.h"

/* Replaces `out` with the value, and returns that. NULL on anything but Android. */
const char *property_get(const char *name, Buffer *out);

/* The same for a setting's whole state. */
const char *property_state_read(const char *name, Buffer *out);

/* A wanted state may leave out parts from its end; the empty one asks for nothing. */
bool property_state_satisfies(const char *state, const char *wanted);

/* Sets the properties, and waits for the sysctls. */
bool property_state_write(const char *name, const char *state);
