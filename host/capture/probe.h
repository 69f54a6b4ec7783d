/* What a device's kernel allows, found by trying: version numbers say little on vendor kernels. */
#pragma once

#include "host/capture/event.h"

typedef struct {
    Session *session;
    bool all_processes;
    const CpuSet *cpus;
} Probe;

/* Zero if the attr opens, else the errno; ENOTCONN once the agent is lost. */
int probe_attr(const Probe *probe, const struct perf_event_attr *attr, const CpuSet *cpus);

/* The same for every variant of an event. Where only user space may be measured and the name does
 * not say otherwise, the event is changed to that, and gets ":u". */
int probe_event(const Probe *probe, Event *event);

/* The dummy event that carries mapping and process records, with the features that the kernel has.
 * Its read_format suits every other event too. */
bool probe_tracker(const Probe *probe, struct perf_event_attr *tracker, GError **error);

/* Sets STATUS_REFUSED with the cause of an errno from perf_event_open, and the remedy. */
void probe_explain(const Probe *probe, const char *event_name, const struct perf_event_attr *attr,
                   int error_number, GError **error);
