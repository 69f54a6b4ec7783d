/* The sampler attaches a request's events to its targets, and runs the tracker and the readers. */
#pragma once

#include "agent/events.h"
#include "agent/tracker.h"

typedef struct Sampler Sampler;

/* `workload` is the command's process, which has not yet called exec, or zero. The events start
 * disabled, but those on the workload start at its exec unless there is a delay. */
Sampler *sampler_open(Agent *agent, const RecordRequest *request, pid_t workload, Failure *failure);
void sampler_free(Sampler *sampler);

WireStarted sampler_sizes(const Sampler *sampler);
bool sampler_starts_on_exec(const Sampler *sampler);
Tracker *sampler_tracker(const Sampler *sampler);
void sampler_enable(Sampler *sampler, bool enabled);
void sampler_flush_trace(Sampler *sampler);

/* Call a few times a second. False once the processes or threads that were asked for have gone. */
bool sampler_check_targets(Sampler *sampler);

/* Readable when a CPU may have come on line, which is worth a check at once. May be -1. */
int sampler_hotplug_fd(const Sampler *sampler);

void sampler_send_reader_stats(Sampler *sampler);

/* Stops sampling and sends what is left. Fills in the losses, and a count for each event. */
void sampler_finish(Sampler *sampler, WireOutcome *outcome, Buffer *counts);
