/* One recording, from the host's request to its outcome. */
#pragma once

#include "agent/agent.h"

/* `reply` gets a WireOutcome, and a WireCount for each event. */
bool recording_run(Agent *agent, const RecordRequest *request, Buffer *reply, Failure *failure);
