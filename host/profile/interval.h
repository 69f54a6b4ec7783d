/* Confidence intervals for the ratio of two costs, each measured by sampling in one or more runs.
 *
 * A cost varies for two reasons. Sampling noise follows from the number of samples, so it is known.
 * What repeats show beyond that is run-to-run noise, which few runs give only roughly, so that part
 * of the margin comes from Student's t. */
#pragma once

#include <stdint.h>

/* One run's cost. */
typedef struct {
    double weight;
    double variance; /* from sampling */
} Measurement;

typedef struct {
    uint32_t runs;
    double mean;
    double sampling_variance; /* of one run */
    double variance;          /* that the runs show; zero for just one */
} Estimate;

/* `high` is infinite when the first cost could be zero. */
typedef struct {
    double low, high;
} Interval;

/* `sample_weight` is what one sample stands for: a cost that got none could still be that high. */
Estimate estimate_of(const Measurement *runs, uint32_t count, double sample_weight);

/* The variance between runs beyond that of sampling, for a cost of one. */
double run_noise_of(Estimate before, Estimate after);

/* The interval that misses the true `after / before` with probability `risk`. */
Interval interval_of_ratio(Estimate before, Estimate after, double run_noise, double risk);

/* What the magnitude of Student's t exceeds with probability `risk`. */
double student_critical_value(double risk, uint32_t degrees);
