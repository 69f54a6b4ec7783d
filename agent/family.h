/* A workload's family: the processes of the session that it leads. One that starts a session of its
 * own, as a daemon does, has left it on purpose. */
#pragma once

#include <sys/types.h>

/* Kills the whole family, including the process groups that shells and `timeout` make. */
void family_kill(pid_t leader);

/* While it is tied, the kernel itself kills the leader's process group when the agent ends. That
 * holds even if the guardian dies with the agent. */
typedef struct {
    int ends[2];
} Tether;

#define TETHER_NONE ((Tether){{-1, -1}})

Tether tether_tie(pid_t leader);
void tether_untie(Tether *tether);
