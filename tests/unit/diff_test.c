/* The gate's error rates, on seeded runs, and the statistics behind them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "host/profile/diff.h"

enum {
    SAMPLE_NS = 1000000,
    COMPARISONS = 400,
};

/* Function 0 takes a fifth of the time, and the others the rest, in Zipf's proportions. */
typedef struct {
    uint32_t runs, functions;
    double samples;
    double noise;    /* between runs: once for the whole run, and again for each function */
    double slowdown; /* of function 0 */
} Scenario;

typedef struct {
    unsigned failed; /* comparisons in which the gate did */
    unsigned missed; /* those in which any interval left out the truth */
} Tally;

static double draw_normal(GRand *random)
{
    const double radius = sqrt(-2 * log(1 - g_rand_double(random)));
    return radius * cos(2 * M_PI * g_rand_double(random));
}

static uint64_t draw_poisson(GRand *random, double mean)
{
    uint64_t count = 0;
    while ((mean += log(1 - g_rand_double(random))) > 0)
        count++;
    return count;
}

static void add_run(Diff *diff, DiffSide side, const Scenario *scenario, GRand *random)
{
    g_autoptr(Profile) profile = profile_new((ProfileDetail){.leaves_only = true});
    const uint32_t event =
        profile_add_event(profile, (ProfileEvent){.name = "cpu-clock", .unit = UNIT_RUNNING_NS});
    const uint32_t binary =
        profile_add_binary(profile, "/app", &(BinaryKey){.path = "/app"}, false);
    double harmonic = 0;
    for (uint32_t i = 1; i < scenario->functions; i++)
        harmonic += 1.0 / i;
    const double speed = 1 + scenario->noise * draw_normal(random);
    for (uint32_t i = 0; i < scenario->functions; i++) {
        const double share =
            i ? 0.8 / i / harmonic : 0.2 * (side == DIFF_AFTER ? 1 + scenario->slowdown : 1);
        const double own_speed = 1 + scenario->noise * draw_normal(random);
        const uint64_t samples =
            draw_poisson(random, scenario->samples * share * speed * own_speed);
        g_autofree char *name = g_strdup_printf("f%u", i);
        const uint32_t function =
            profile_add_function(profile, (ProfileFunction){name, binary, .is_named = true});
        const uint32_t frame = profile_add_frame(profile, (ProfileFrame){.function = function});
        profile_add_entry(profile,
                          (ProfileEntry){event, 0, profile_add_stack(profile, PROFILE_ROOT, frame),
                                         -1, samples, samples * SAMPLE_NS});
    }
    assert_true(diff_add_run(diff, side, profile, event, NULL));
}

static bool holds(Interval interval, double ratio)
{
    return interval.low <= ratio && ratio <= interval.high;
}

static Tally simulate(Scenario scenario)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    Tally tally = {0};
    for (unsigned comparison = 0; comparison < COMPARISONS; comparison++) {
        g_autoptr(Diff) diff = diff_new(NULL);
        for (uint32_t run = 0; run < DIFF_SIDES * scenario.runs; run++)
            add_run(diff, run % DIFF_SIDES, &scenario, random);
        diff_conclude(diff, &(DiffOptions){.fail_above = 10, .min_share = 2, .risk = 10});
        bool all_hold = holds(diff->total.ratio, 1 + 0.2 * scenario.slowdown);
        for (guint i = 0; i < diff->rows->len; i++) {
            const DiffRow *row = diff->rows->pdata[i];
            all_hold &=
                holds(row->ratio, g_str_equal(row->symbol, "f0") ? 1 + scenario.slowdown : 1);
        }
        tally.failed += diff->failed;
        tally.missed += !all_hold;
    }
    print_message("of %d: %u failed the gate, %u had an interval that missed\n", COMPARISONS,
                  tally.failed, tally.missed);
    return tally;
}

static void equal_builds_pass(void **state)
{
    (void)state;
    const Tally tally = simulate((Scenario){5, 40, 5000, 0.02, 0});
    assert_in_range(tally.failed, 0, COMPARISONS * 2 / 100);
    assert_in_range(tally.missed, 1, COMPARISONS * 10 / 100);
}

static void a_fifth_that_is_a_quarter_slower_fails(void **state)
{
    (void)state;
    assert_in_range(simulate((Scenario){5, 40, 5000, 0.02, 0.25}).failed, COMPARISONS * 95 / 100,
                    COMPARISONS);
}

static void a_slowdown_below_the_limit_passes(void **state)
{
    (void)state;
    assert_in_range(simulate((Scenario){5, 10, 5000, 0.02, 0.08}).failed, 0, COMPARISONS * 2 / 100);
}

static void noisy_and_short_runs_raise_no_alarm(void **state)
{
    (void)state;
    assert_in_range(simulate((Scenario){3, 10, 2000, 0.15, 0}).failed, 0, COMPARISONS * 2 / 100);
    assert_in_range(simulate((Scenario){1, 100, 200, 0, 0}).failed, 0, COMPARISONS * 2 / 100);
}

static void critical_values_match_the_tables(void **state)
{
    (void)state;
    assert_float_equal(student_critical_value(0.05, 1), 12.706, 0.001);
    assert_float_equal(student_critical_value(0.05, 4), 2.776, 0.001);
    assert_float_equal(student_critical_value(0.01, 7), 3.499, 0.001);
    assert_float_equal(student_critical_value(0.001, 30), 3.646, 0.001);
    assert_float_equal(student_critical_value(0.05, UINT32_MAX), 1.960, 0.001);
}

static void names_lose_only_what_builds_add(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"parse.isra.0.cold", "parse"},
        {"parse.cold", "parse"},
        {"lex.llvm.123", "lex"},
        {"A::b(int) [clone .constprop.2]", "A::b(int)"},
        {"core::fmt::write::h0123456789abcdef", "core::fmt::write"},
        {"app.part.Main.cold_start", "app.part.Main.cold_start"},
        {"ns::hash", "ns::hash"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = diff_stable_name(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_builds_pass),
        cmocka_unit_test(a_fifth_that_is_a_quarter_slower_fails),
        cmocka_unit_test(a_slowdown_below_the_limit_passes),
        cmocka_unit_test(noisy_and_short_runs_raise_no_alarm),
        cmocka_unit_test(critical_values_match_the_tables),
        cmocka_unit_test(names_lose_only_what_builds_add),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
