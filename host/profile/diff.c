#include "host/profile/diff.h"

#include <math.h>

/* The total gets this part of the risk. Functions share the rest by their cost, so the intervals of
 * hot ones do not widen with the number of cold ones. */
static const double TOTAL_RISK_SHARE = 0.2;
/* A function that keeps less than this of its cost is gone. */
static const double GONE_RATIO = 0.1;

typedef struct {
    const char *binary, *symbol;
    DiffSide side;
    uint32_t run;
    Measurement measurement;
} Observation;

typedef struct {
    const char *group, *symbol;
    const char *unnamed_binary;
    DiffRow *row;
} RowKey;

static void row_free(void *row)
{
    g_free(((DiffRow *)row)->runs);
    g_free(row);
}

Diff *diff_new(const char *name)
{
    Diff *diff = g_new0(Diff, 1);
    diff->strings = g_string_chunk_new(4096);
    diff->name = name ? g_string_chunk_insert(diff->strings, name) : NULL;
    diff->observations = g_array_new(FALSE, FALSE, sizeof(Observation));
    diff->rows = g_ptr_array_new_with_free_func(row_free);
    return diff;
}

void diff_free(Diff *diff)
{
    g_free(diff->total.runs);
    g_ptr_array_unref(diff->rows);
    g_array_unref(diff->observations);
    g_string_chunk_free(diff->strings);
    g_free(diff);
}

static bool is_rust_hash(const char *text)
{
    enum {
        DIGITS = 16
    };
    const size_t prefix = strlen("::h");
    return g_str_has_prefix(text, "::h") && strspn(text + prefix, "0123456789abcdef") == DIGITS;
}

static bool is_clone_suffix(const char *text)
{
    static const char *const numbered[] = {".isra.",     ".constprop.", ".part.",
                                           ".lto_priv.", ".llvm.",      ".__uniq.",
                                           ".__part.",   ".cold.",      ".specialized."};
    for (size_t i = 0; i < G_N_ELEMENTS(numbered); i++)
        if (g_str_has_prefix(text, numbered[i]) && g_ascii_isdigit(text[strlen(numbered[i])]))
            return true;
    return g_str_equal(text, ".cold") || g_str_has_prefix(text, " [clone .");
}

char *diff_stable_name(const char *name)
{
    const char *end = name + strcspn(name, ".: ");
    while (*end && !is_clone_suffix(end) && !is_rust_hash(end))
        end += 1 + strcspn(end + 1, ".: ");
    return g_strndup(name, (size_t)(end - name));
}

static void measurement_add(Measurement *sum, Measurement more)
{
    sum->weight += more.weight;
    sum->variance += more.variance;
}

static Measurement *measure_functions(const Profile *profile, uint32_t event)
{
    /* Lost samples were time too: without them, a slower run could look no slower. */
    const double scale =
        1 + (double)profile_lost_samples(profile) / (double)MAX(profile->quality.samples, 1);
    Measurement *functions = g_new0(Measurement, profile->functions.count);
    for (uint32_t i = 0; i < profile->entries.count; i++) {
        const ProfileEntry *entry = &profile->entries.at[i];
        const uint32_t frame = profile->stacks.at[entry->stack].frame;
        const double weight = scale * (double)entry->weight;
        if (entry->event == event && entry->samples)
            measurement_add(&functions[profile->frames.at[frame].function],
                            (Measurement){weight, weight * weight / (double)entry->samples});
    }
    return functions;
}

bool diff_add_run(Diff *diff, DiffSide side, const Profile *profile, uint32_t event, GError **error)
{
    const ProfileEvent *measured = &profile->events.at[event];
    if (!measured->weight)
        return FAIL(error, STATUS_GATE, "its samples of %s have no period; record it again",
                    measured->name);
    if (diff->event && !g_str_equal(diff->event, measured->name))
        return FAIL(error, STATUS_USAGE,
                    "it measures %s, and the others %s; record all with one -e, or pick one that "
                    "they share with -e",
                    measured->name, diff->event);
    diff->event = g_string_chunk_insert_const(diff->strings, measured->name);
    diff->unit = measured->unit;
    diff->samples[side] += measured->samples;
    g_autofree Measurement *functions = measure_functions(profile, event);
    for (uint32_t i = 0; i < profile->functions.count; i++) {
        if (functions[i].weight <= 0)
            continue;
        const ProfileFunction *function = &profile->functions.at[i];
        const ProfileBinary *binary = &profile->binaries.at[function->binary];
        g_autofree char *symbol = function->is_named ? diff_stable_name(function->name) : NULL;
        const Observation observation = {
            g_string_chunk_insert_const(
                diff->strings, binary->key.kind == BINARY_JIT ? "[JIT]" : binary->short_name),
            symbol ? g_string_chunk_insert_const(diff->strings, symbol) : NULL, side,
            diff->runs[side], functions[i]};
        g_array_append_val(diff->observations, observation);
    }
    diff->runs[side]++;
    return true;
}

static uint32_t run_count(const Diff *diff)
{
    return diff->runs[DIFF_BEFORE] + diff->runs[DIFF_AFTER];
}

static uint32_t first_run(const Diff *diff, DiffSide side)
{
    return side == DIFF_AFTER ? diff->runs[DIFF_BEFORE] : 0;
}

/* Binaries that only one side has, such as libfoo.so.1 and libfoo.so.2, count as one. */
static void make_rows(Diff *diff)
{
    const Observation *first = &g_array_index(diff->observations, Observation, 0);
    const Observation *end = first + diff->observations->len;
    g_autoptr(GHashTable) before = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) after = g_hash_table_new(NULL, NULL);
    for (const Observation *seen = first; seen < end; seen++)
        g_hash_table_add(seen->side == DIFF_AFTER ? after : before, (char *)seen->binary);

    const char *renamed = g_string_chunk_insert_const(diff->strings, "");
    INTERN_TABLE(RowKey) keys = {0};
    diff->total.runs = g_new0(Measurement, run_count(diff));
    for (const Observation *seen = first; seen < end; seen++) {
        const bool is_shared = g_hash_table_contains(before, seen->binary) &&
                               g_hash_table_contains(after, seen->binary);
        const RowKey wanted = {is_shared ? seen->binary : renamed, seen->symbol,
                               seen->symbol ? NULL : seen->binary, NULL};
        const uint32_t index = INTERN_BY(keys, &wanted, offsetof(RowKey, row));
        RowKey *key = &keys.at[index];
        if (!key->row) {
            key->row = g_new(DiffRow, 1);
            *key->row = (DiffRow){.symbol = key->symbol,
                                  .group = key->group,
                                  .runs = g_new0(Measurement, run_count(diff))};
            g_ptr_array_add(diff->rows, key->row);
        }
        key->row->binary = seen->binary;
        const uint32_t run = first_run(diff, seen->side) + seen->run;
        measurement_add(&key->row->runs[run], seen->measurement);
        measurement_add(&diff->total.runs[run], seen->measurement);
    }
    intern_clear(&keys.base);
}

static Estimate estimate_side(const Diff *diff, const Measurement *runs, DiffSide side)
{
    const uint32_t first = first_run(diff, side);
    const uint32_t count = diff->runs[side];
    const Estimate total = estimate_of(diff->total.runs + first, count, 0);
    return estimate_of(runs + first, count, total.sampling_variance / total.mean);
}

static Interval ratio_of(const Diff *diff, const Measurement *runs, double risk)
{
    const Estimate before = estimate_side(diff, runs, DIFF_BEFORE);
    const Estimate after = estimate_side(diff, runs, DIFF_AFTER);
    /* What moves the total, such as the clock or the heat, moves every function. */
    const double least_noise = run_noise_of(estimate_side(diff, diff->total.runs, DIFF_BEFORE),
                                            estimate_side(diff, diff->total.runs, DIFF_AFTER));
    return interval_of_ratio(before, after, fmax(run_noise_of(before, after), least_noise), risk);
}

static bool is_too_slow(const Diff *diff, Interval ratio)
{
    return ratio.low > 1 + diff->options.fail_above / 100;
}

static void judge(Diff *diff, DiffRow *row)
{
    const double *whole = diff->total.cost;
    for (DiffSide side = DIFF_BEFORE; side < DIFF_SIDES; side++) {
        row->cost[side] = estimate_side(diff, row->runs, side).mean;
        row->percent = fmax(row->percent, 100 * row->cost[side] / whole[side]);
    }
    const bool is_total = row == &diff->total;
    const double share =
        (row->cost[DIFF_BEFORE] + row->cost[DIFF_AFTER]) / (whole[DIFF_BEFORE] + whole[DIFF_AFTER]);
    row->risk =
        diff->options.risk / 100 * (is_total ? TOTAL_RISK_SHARE : (1 - TOTAL_RISK_SHARE) * share);
    row->ratio = ratio_of(diff, row->runs, row->risk);
    row->is_gated = is_total || (row->symbol && row->percent >= diff->options.min_share);
    if (row->is_gated && is_too_slow(diff, row->ratio))
        row->verdict = VERDICT_FAILED;
    else if (row->ratio.low > 1)
        row->verdict = VERDICT_SLOWER;
    else if (row->ratio.high < 1)
        row->verdict = VERDICT_FASTER;
}

static bool is_gone(const DiffRow *row, DiffSide from)
{
    return row->cost[from] < GONE_RATIO * row->cost[from == DIFF_AFTER ? DIFF_BEFORE : DIFF_AFTER];
}

/* A function can take over the work of one that is gone, and a new one that of any. */
static bool took_over_work(const Diff *diff, const DiffRow *row)
{
    g_autofree Measurement *joined = g_memdup2(row->runs, run_count(diff) * sizeof *row->runs);
    for (guint i = 0; i < diff->rows->len; i++) {
        const DiffRow *other = diff->rows->pdata[i];
        if (other->verdict != VERDICT_FASTER || other->group != row->group ||
            !(is_gone(other, DIFF_AFTER) || is_gone(row, DIFF_BEFORE)))
            continue;
        for (uint32_t run = 0; run < run_count(diff); run++)
            measurement_add(&joined[run], other->runs[run]);
    }
    return !is_too_slow(diff, ratio_of(diff, joined, row->risk));
}

static int compare_changes(const void *a, const void *b)
{
    const DiffRow *first = *(DiffRow *const *)a;
    const DiffRow *second = *(DiffRow *const *)b;
    const double difference = fabs(second->cost[DIFF_AFTER] - second->cost[DIFF_BEFORE]) -
                              fabs(first->cost[DIFF_AFTER] - first->cost[DIFF_BEFORE]);
    return (difference > 0) - (difference < 0);
}

void diff_conclude(Diff *diff, const DiffOptions *options)
{
    diff->options = *options;
    make_rows(diff);
    judge(diff, &diff->total);
    for (guint i = 0; i < diff->rows->len; i++)
        judge(diff, diff->rows->pdata[i]);
    diff->failed = diff->total.verdict == VERDICT_FAILED;
    for (guint i = 0; i < diff->rows->len; i++) {
        DiffRow *row = diff->rows->pdata[i];
        if (row->verdict == VERDICT_FAILED && took_over_work(diff, row))
            row->verdict = VERDICT_MOVED;
        diff->failed |= row->verdict == VERDICT_FAILED;
    }
    g_ptr_array_sort(diff->rows, compare_changes);
}
