/* The open events of a recording, and their rings.
 *
 * Events are opened at sites: a thread, or all of them, on a CPU, or on any. Sites on one CPU share
 * its two rings: one for samples, and one for the tracker. */
#pragma once

#include "agent/failure.h"
#include "agent/ring.h"

typedef struct Events Events;

typedef struct {
    uint32_t ring_bytes;
    uint32_t dump_bytes; /* no event's stack dump is larger */
    bool start_on_exec;
    /* Told of each new ring. */
    void (*ring_added)(void *context, Ring *ring, bool is_trackers);
    void *context;
} EventsSetup;

int event_open(struct perf_event_attr *attr, int pid, int cpu, int group);

Events *events_new(const RecordRequest *request, const EventsSetup *setup);
void events_free(Events *events);

/* A thread that has gone is no failure. Without `sampled`, only its mappings are followed. */
bool events_attach_thread(Events *events, int tid, bool sampled, Failure *failure);

/* Opens events on each CPU that has come on line since the last call; the kernel does not bring
 * a CPU's events back with it. */
bool events_attach_cpus(Events *events, Failure *failure);

/* How many threads and CPUs have been attached so far. */
uint32_t events_target_count(const Events *events);

void events_enable(Events *events, bool enabled);

/* Makes the trace so far reach the AUX areas, and restarts a trace that found its area full. */
void events_flush_trace(Events *events);

/* The event index behind an id in a record. Safe from any thread. */
uint32_t events_index_of(Events *events, uint64_t id);

typedef struct {
    WireCount count;
    uint64_t lost; /* records that found the ring full; zero before Linux 6.0 */
} EventTotal;

EventTotal events_total(const Events *events, uint32_t index);
