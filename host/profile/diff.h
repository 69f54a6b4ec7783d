/* A diff compares what each function cost itself in runs of two builds, and judges whether the
 * second is slower. Costs are absolute, such as CPU time, so a uniform slowdown shows. */
#pragma once

#include "host/profile/interval.h"
#include "host/profile/profile.h"

typedef enum {
    DIFF_BEFORE,
    DIFF_AFTER,
    DIFF_SIDES,
} DiffSide;

typedef enum {
    VERDICT_UNCLEAR, /* the interval includes no change */
    VERDICT_FASTER,
    VERDICT_SLOWER,
    VERDICT_MOVED, /* slower only by what others lost, as after inlining or renaming */
    VERDICT_FAILED,
} Verdict;

typedef struct {
    const char *binary;      /* the short name; NULL for the total */
    const char *symbol;      /* NULL for the total, and for all that has no name in the binary */
    double cost[DIFF_SIDES]; /* the mean weight of a run */
    double percent;          /* of the total, on the side where that is more */
    Interval ratio;
    Verdict verdict;
    bool is_gated;

    /* For diff.c. */
    const char *group; /* the binary, or "" if only one side has one of that name */
    Measurement *runs; /* the first side's, then the second's */
    double risk;
} DiffRow;

/* Percentages. */
typedef struct {
    double fail_above; /* infinite for no gate */
    double min_share;  /* a function with less of the total cannot fail */
    double risk;       /* that any one of the intervals misses */
} DiffOptions;

typedef struct {
    const char *name; /* of the device; NULL if there is only one comparison */
    const char *event;
    ProfileUnit unit;
    uint32_t runs[DIFF_SIDES];
    uint64_t samples[DIFF_SIDES];
    DiffOptions options;
    DiffRow total;
    GPtrArray *rows; /* DiffRow, the largest change first */
    bool failed;

    /* For diff.c. */
    GArray *observations;
    GStringChunk *strings;
} Diff;

/* `name` may be NULL. */
Diff *diff_new(const char *name);
void diff_free(Diff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_free)

/* Adds one run: an event that has samples. Fails if the earlier runs measured another. */
bool diff_add_run(Diff *diff, DiffSide side, const Profile *profile, uint32_t event,
                  GError **error);

/* Fills in the results, once each side has a run. */
void diff_conclude(Diff *diff, const DiffOptions *options);

/* A function's name without what changes from build to build, such as ".isra.0". For g_free. */
char *diff_stable_name(const char *name);
