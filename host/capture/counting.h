/* Counting events over a target, as many times as asked. */
#pragma once

#include "host/capture/run.h"

typedef struct {
    char *name;
    bool is_time;   /* counts nanoseconds */
    bool supported; /* only a default event may not be */
    GArray *values; /* a double for each run in which it was counted, scaled to the whole run */
    double running_percent; /* below 100 when events took turns on the counters */
} Counter;

typedef struct {
    GArray *counters;        /* Counter */
    GArray *elapsed_seconds; /* a double for each run */
    bool output_ends_mid_line;
} Counts;

void counts_clear(Counts *counts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Counts, counts_clear)

/* `events` may be NULL for the usual ones. Stops after an interrupt or a failed command; on
 * failure, `counts` still has the runs so far. */
bool counting_run(Session *session, char **events, const RunTarget *target, uint64_t repeats,
                  const RunUser *user, Counts *counts, GError **error);

/* Adds one run's count. `possible_ns` is the time in which the event could have been counting. */
void counter_add_run(Counter *counter, const WireCount *count, uint64_t possible_ns);

typedef struct {
    double mean;
    double deviation; /* the sample standard deviation; zero for one value */
} Spread;

Spread spread_of(const GArray *values);
