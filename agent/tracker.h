/* The tracker handles mapping and process records. They have rings of their own, so a flood of
 * samples cannot push them out, and a slow link never drops them. It gives each mapping its
 * binary's identity, and keeps the code maps for the stack filter. Any thread may call it. */
#pragma once

#include "agent/agent.h"
#include "agent/code_maps.h"
#include "agent/proc.h"
#include "agent/ring.h"

typedef struct Tracker Tracker;

/* `for_unwinding` also reports the mappings of segments.h. */
Tracker *tracker_new(Agent *agent, bool for_unwinding);
void tracker_free(Tracker *tracker);

void tracker_add_ring(Tracker *tracker, Ring *ring);

/* Readable when a ring has records. */
int tracker_wakeup_fd(const Tracker *tracker);

/* Handles all that the rings hold. */
void tracker_drain(Tracker *tracker);

/* Sends what was handled. */
void tracker_flush(Tracker *tracker);

/* Reports the threads and mappings of a running process. With a `time` of zero they hold from the
 * start; otherwise they replace what was known, as after an exec. */
void tracker_describe_process(Tracker *tracker, pid_t pid, uint64_t time);
void tracker_name_thread(Tracker *tracker, pid_t pid, pid_t tid, const char *name);

/* Says that sampling has paused, so a thread that is asleep will not be seen to wake. */
void tracker_note_pause(Tracker *tracker);

/* Whether the thread was forked by a tracked one, and so inherited its events. Answers only until
 * tracker_end_attaching. */
bool tracker_saw_fork(Tracker *tracker, pid_t tid);
void tracker_end_attaching(Tracker *tracker);

/* The maps stay as they are until they are released. */
const CodeMaps *tracker_borrow_maps(Tracker *tracker);
void tracker_release_maps(Tracker *tracker);

uint64_t tracker_lost_records(Tracker *tracker);

/* The processes that it has seen. Some may have ended. */
Pids tracker_processes(Tracker *tracker);
