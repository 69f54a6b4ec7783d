/* The host's requests about the collector. */
#pragma once

#include "agent/agent.h"

/* `in` is the payload of WIRE_COLLECT. */
bool collect_answer(const Agent *agent, Cursor in, Buffer *reply, Failure *failure);
