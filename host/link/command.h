/* Links that start a program on this machine for each command. */
#pragma once

#include "host/link/link.h"

Link *command_link_local(void);

/* `via` is shell text, to which each shell line is added as one more argument. Nothing runs yet, so
 * a device that is out of reach fails the first command. */
Link *command_link_via(const char *via, GError **error);
