/* Running the agent as root through a program on the device: sudo, or either kind of su. */
#pragma once

#include "host/device/session.h"

/* `mode` is the agent's arguments. Fails with
 * STATUS_REFUSED, saying what each way answered. */
Session *root_start_agent(Link *link, const char *agent_path, const char *mode, bool is_android,
                          const Console *console, GError **error);
