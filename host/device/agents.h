/* The agents, which are embedded in this program. */
#pragma once

#include <glib.h>

#include "host/base/arch.h"

/* NULL if there is none for `arch`. */
GBytes *agents_image(Arch arch);

/* Names this set of agents, so that a device can tell whether it holds ours. For g_free. */
char *agents_build_name(void);
