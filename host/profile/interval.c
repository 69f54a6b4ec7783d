#include "host/profile/interval.h"

#include <math.h>
#include <stdbool.h>

enum {
    NORMAL_DEGREES = 1000, /* from here on, t is taken as normal */
    BISECTIONS = 48,
};

static double square(double value)
{
    return value * value;
}

/* The chance that |t| exceeds sqrt(degrees) * tan(angle), a finite series for whole degrees. */
static double student_tails(double angle, uint32_t degrees)
{
    if (degrees == NORMAL_DEGREES)
        return erfc(sqrt(degrees / 2.0) * tan(angle));
    const bool is_odd = degrees % 2;
    const double cosine = cos(angle);
    double term = is_odd ? cosine : 1;
    double sum = 0;
    for (uint32_t power = is_odd; power + 2 <= degrees; power += 2) {
        sum += term;
        term *= square(cosine) * (power + 1) / (power + 2);
    }
    return 1 - (is_odd ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum);
}

double student_critical_value(double risk, uint32_t degrees)
{
    if (degrees > NORMAL_DEGREES)
        degrees = NORMAL_DEGREES;
    double low = 0;
    double high = M_PI_2;
    for (int i = 0; i < BISECTIONS; i++) {
        const double middle = (low + high) / 2;
        *(student_tails(middle, degrees) > risk ? &low : &high) = middle;
    }
    return sqrt(degrees) * tan(high);
}

Estimate estimate_of(const Measurement *runs, uint32_t count, double sample_weight)
{
    Estimate estimate = {.runs = count, .sampling_variance = square(sample_weight) / count};
    for (uint32_t i = 0; i < count; i++) {
        estimate.mean += runs[i].weight / count;
        estimate.sampling_variance += runs[i].variance / count;
    }
    for (uint32_t i = 0; count > 1 && i < count; i++)
        estimate.variance += square(runs[i].weight - estimate.mean) / (count - 1);
    return estimate;
}

double run_noise_of(Estimate before, Estimate after)
{
    const double excess = (before.runs - 1) * (before.variance - before.sampling_variance) +
                          (after.runs - 1) * (after.variance - after.sampling_variance);
    const double size =
        (before.runs - 1) * square(before.mean) + (after.runs - 1) * square(after.mean);
    return excess > 0 ? excess / size : 0;
}

Interval interval_of_ratio(Estimate before, Estimate after, double run_noise, double risk)
{
    const double normal = square(student_critical_value(risk, NORMAL_DEGREES));
    const double noise =
        run_noise > 0
            ? run_noise * square(student_critical_value(risk, before.runs + after.runs - 2))
            : 0;
    const double before_margin =
        (normal * before.sampling_variance + noise * square(before.mean)) / before.runs;
    const double after_margin =
        (normal * after.sampling_variance + noise * square(after.mean)) / after.runs;

    /* Fieller's interval: each r with (after - r * before)^2 <= after_margin + r^2 * before_margin.
     * Unlike a logarithm, it copes with a cost of zero. */
    const double before_excess = square(before.mean) - before_margin;
    const double after_excess = square(after.mean) - after_margin;
    const double product = before.mean * after.mean;
    const double root = product + sqrt(fmax(0, square(product) - before_excess * after_excess));
    return (Interval){after_excess > 0 ? after_excess / root : 0,
                      before_excess > 0 ? root / before_excess : INFINITY};
}
