/* A lease keeps other jobs off the device, whichever user or host they come from. It is a lock on a
 * folder that all can open, so it writes nothing, and it ends with the agent. */
#pragma once

#include "agent/failure.h"

/* Takes the lease for `job`, a number that all agents of one job share, unless another job has it.
 * `*holder` becomes zero, or else the process id of that job's agent, or -1 if that is hidden. */
bool lease_take(uint32_t job, int32_t *holder, Failure *failure);
