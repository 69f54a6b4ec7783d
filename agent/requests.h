/* The host's requests. */
#pragma once

#include "agent/agent.h"

/* Answers one request after another, until the host goes and the inbox ends the agent. */
_Noreturn void requests_serve(Agent *agent);
