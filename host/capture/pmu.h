/* The PMUs that a device lists in sysfs, and the events that they name. */
#pragma once

#include "host/capture/event.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

/* Adds the variants of a hardware, cache or raw event: one for each kind of core where the kernel
 * needs to be told which. */
void pmu_add_core_variants(Session *session, Event *event, uint32_t type, uint64_t config);

/* Adds a variant from terms such as "event=0x11,edge" or a named event. */
bool pmu_add_variant(Session *session, Event *event, const char *pmu, const char *terms,
                     GError **error);

/* Adds a variant for each PMU that has an event of this name, which may be none. */
bool pmu_add_named_variants(Session *session, Event *event, const char *name, GError **error);

/* Whether the device has more than one kind of core, each with a PMU of its own. */
bool pmu_cores_differ(Session *session);
