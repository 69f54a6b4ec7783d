/* When Android's shell user has to lift security.perf_harden, and to what. The host asks for that
 * for a job, and a collector does it for each trace. */
#pragma once

#include <stdint.h>

#define ANDROID_PERF_HARDEN "security.perf_harden"
#define PERF_EVENT_PARANOID "/proc/sys/kernel/perf_event_paranoid"

enum {
    ANDROID_10_API = 29,
    ANDROID_SHELL_UID = 2000,
};

/* From the text of PERF_EVENT_PARANOID, or NULL if that cannot be read. */
long android_paranoid_level(const char *text);

/* The state to hold ANDROID_PERF_HARDEN at (see agent/property.h), or NULL if there is no need.
 * `api` is zero on other systems. */
const char *android_lifted_state(uint32_t api, uint32_t uid, long paranoid_level);
