/* When an unattended collector looks whether its provider is ready, and when it traces. Time and
 * the provider come from the caller. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SCHEDULE_BOOT_TAG "boot"
#define SCHEDULE_PERIODIC_TAG "periodic"

typedef struct {
    uint64_t (*now_ms)(void *context);
    bool (*sleep_until)(void *context, uint64_t time_ms); /* false ends the wait or the schedule */
    bool (*is_ready)(void *context);
    void (*announce)(void *context, uint64_t next_run_ms);
    void (*trace)(void *context, const char *tag);
    void *context;
} ScheduleWorld;

/* Returns true once the provider is ready, and without sleeping if it already is. Each waiter makes
 * this call for itself. Uses neither `announce` nor `trace`. */
bool schedule_await_ready(const ScheduleWorld *world);

void schedule_run(const ScheduleWorld *world, uint64_t interval_ms, bool is_boot);
