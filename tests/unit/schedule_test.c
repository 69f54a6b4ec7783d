/* The collector's schedule, on a clock that moves only when it is slept on. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "proto/schedule.h"

#define SECOND 1000UL
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

enum {
    START = 12345,
    MAX_CHECKS = 1000,
};

/* Times count from START. */
typedef struct {
    uint64_t ready_at, ends_at, trace_takes;
    uint64_t now, announced;
    uint64_t checks[MAX_CHECKS];
    size_t check_count, sleep_count;
    char traces[256];
} Device;

static uint64_t now_ms(void *context)
{
    return START + ((const Device *)context)->now;
}

static bool sleep_until(void *context, uint64_t time_ms)
{
    Device *device = context;
    assert_true(time_ms > now_ms(device));
    device->now = time_ms - START;
    device->sleep_count++;
    return device->now <= device->ends_at;
}

static bool is_ready(void *context)
{
    Device *device = context;
    assert_true(device->check_count < MAX_CHECKS);
    device->checks[device->check_count++] = device->now;
    return device->now >= device->ready_at;
}

static void announce(void *context, uint64_t next_run_ms)
{
    ((Device *)context)->announced = next_run_ms - START;
}

static void trace(void *context, const char *tag)
{
    Device *device = context;
    if (g_str_equal(tag, SCHEDULE_PERIODIC_TAG))
        assert_int_equal(device->announced, device->now);
    g_autofree char *entry = g_strdup_printf("%s@%g ", tag, (double)device->now / SECOND);
    g_strlcat(device->traces, entry, sizeof device->traces);
    device->now += device->trace_takes;
}

static ScheduleWorld world_of(Device *device)
{
    return (ScheduleWorld){now_ms, sleep_until, is_ready, announce, trace, device};
}

static void assert_traces(Device device, bool is_boot, const char *expected)
{
    device.ends_at = 25 * MINUTE;
    const ScheduleWorld world = world_of(&device);
    schedule_run(&world, 10 * MINUTE, is_boot);
    assert_string_equal(device.traces, expected);
}

static void only_a_provider_that_is_ready_early_gets_a_boot_profile(void **state G_GNUC_UNUSED)
{
    assert_traces((Device){.ready_at = SECOND}, true, "boot@1 periodic@601 periodic@1201 ");
    assert_traces((Device){.ready_at = 3 * SECOND}, true, "boot@3 periodic@603 periodic@1203 ");
    assert_traces((Device){.ready_at = 3 * SECOND + 1}, true, "periodic@603.1 periodic@1203.1 ");
    assert_traces((Device){.ready_at = 20 * SECOND}, true, "periodic@620 periodic@1220 ");
    assert_traces((Device){.ready_at = 0}, false, "periodic@600 periodic@1200 ");
}

static void runs_neither_drift_nor_pile_up(void **state G_GNUC_UNUSED)
{
    assert_traces((Device){.trace_takes = MINUTE}, false, "periodic@600 periodic@1200 ");
    assert_traces((Device){.trace_takes = 11 * MINUTE}, false, "periodic@600 ");
}

static void checks_follow_the_three_periods(void **state G_GNUC_UNUSED)
{
    Device device = {.ready_at = HOUR, .ends_at = 2 * HOUR};
    const ScheduleWorld world = world_of(&device);
    assert_true(schedule_await_ready(&world));
    size_t index = 0;
    for (uint64_t time = 0; time < 10 * SECOND; time += 100)
        assert_int_equal(device.checks[index++], time);
    for (uint64_t time = 10 * SECOND; time < 10 * MINUTE; time += 10 * SECOND)
        assert_int_equal(device.checks[index++], time);
    for (uint64_t time = 10 * MINUTE; time <= HOUR; time += 10 * MINUTE)
        assert_int_equal(device.checks[index++], time);
    assert_int_equal(device.check_count, index);

    /* A later waiter hears of it at once. */
    device.sleep_count = 0;
    assert_true(schedule_await_ready(&world));
    assert_int_equal(device.sleep_count, 0);
}

static void a_ready_collector_sleeps_once_for_each_run(void **state G_GNUC_UNUSED)
{
    Device device = {.ends_at = 35 * MINUTE};
    const ScheduleWorld world = world_of(&device);
    schedule_run(&world, 10 * MINUTE, false);
    assert_int_equal(device.check_count, 1);
    assert_int_equal(device.sleep_count, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_provider_that_is_ready_early_gets_a_boot_profile),
        cmocka_unit_test(runs_neither_drift_nor_pile_up),
        cmocka_unit_test(checks_follow_the_three_periods),
        cmocka_unit_test(a_ready_collector_sleeps_once_for_each_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
