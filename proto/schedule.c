#include "proto/schedule.h"

enum {
    TENTH_SECOND_MS = 100,
    TEN_SECONDS_MS = 10 * 1000,
    TEN_MINUTES_MS = 10 * 60 * 1000,
    BOOT_WINDOW_MS = 3000,
};

/* Both times count from the start of the wait. */
static uint64_t next_check_ms(uint64_t waited_ms)
{
    const uint64_t period = waited_ms < TEN_SECONDS_MS   ? TENTH_SECOND_MS
                            : waited_ms < TEN_MINUTES_MS ? TEN_SECONDS_MS
                                                         : TEN_MINUTES_MS;
    return waited_ms - waited_ms % period + period;
}

/* `*checked_ms` becomes the time for which the last check was due, however long it then took. */
static bool await_ready(const ScheduleWorld *world, uint64_t *checked_ms)
{
    const uint64_t start = world->now_ms(world->context);
    for (*checked_ms = 0; !world->is_ready(world->context);) {
        *checked_ms = next_check_ms(world->now_ms(world->context) - start);
        if (!world->sleep_until(world->context, start + *checked_ms))
            return false;
    }
    return true;
}

bool schedule_await_ready(const ScheduleWorld *world)
{
    uint64_t checked_ms;
    return await_ready(world, &checked_ms);
}

void schedule_run(const ScheduleWorld *world, uint64_t interval_ms, bool is_boot)
{
    uint64_t checked_ms;
    if (!await_ready(world, &checked_ms))
        return;
    if (is_boot && checked_ms <= BOOT_WINDOW_MS)
        world->trace(world->context, SCHEDULE_BOOT_TAG);
    for (uint64_t due = world->now_ms(world->context);;) {
        /* Runs that were missed, in suspend or in a slow trace, are not made up. */
        const uint64_t now = world->now_ms(world->context);
        due = (due + interval_ms > now ? due : now) + interval_ms;
        world->announce(world->context, due);
        if (!world->sleep_until(world->context, due))
            return;
        world->trace(world->context, SCHEDULE_PERIODIC_TAG);
    }
}
