/* Recording an Android app: waiting for it to start, and running the phone's own simpleperf, which
 * is the only program that Android lets into a profileable app. */
#pragma once

#include "agent/agent.h"

/* Sends WIRE_WAITING, and returns once the request's first process runs, the host has something to
 * say, or it is clear that the process is not coming. */
void app_await(const Agent *agent, const RecordRequest *request);

/* Runs the request's command, a `simpleperf record`, to its end or until WIRE_STOP, and sends its
 * file as WIRE_DATA. */
bool app_run_simpleperf(Agent *agent, const RecordRequest *request, Buffer *reply,
                        Failure *failure);
