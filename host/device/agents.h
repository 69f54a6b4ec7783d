/* The agents, which are embedded in this program. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "host/base/arch.h"

typedef struct {
    GBytes *agent;
    GBytes *chmod; /* agent/chmod/chmod.S */
} AgentImages;

/* False if there are none for `arch`. */
bool agents_find(Arch arch, AgentImages *found);
void agent_images_clear(AgentImages *found);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AgentImages, agent_images_clear)

/* Names this set of agents, so that a device can tell whether it holds ours. For g_free. */
char *agents_build_name(void);
