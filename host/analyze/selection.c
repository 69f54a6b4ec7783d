#include "host/analyze/selection.h"

enum {
    NS_PER_SECOND = 1000000000
};

/* Digit by digit, since a double cannot hold nanoseconds of a long uptime. Empty is `fallback`. */
static bool parse_seconds(const char *text, uint64_t fallback, uint64_t *time)
{
    char *rest;
    const uint64_t seconds = g_ascii_strtoull(text, &rest, 10);
    *time = *text ? seconds * NS_PER_SECOND : fallback;
    if (*rest == '.')
        rest++;
    for (uint64_t scale = NS_PER_SECOND / 10; g_ascii_isdigit(*rest); scale /= 10)
        *time += scale * (uint64_t)(*rest++ - '0');
    return !*rest && seconds < UINT64_MAX / NS_PER_SECOND;
}

static bool parse_time_range(const Machine *machine, const char *text, Range *range)
{
    (void)machine;
    g_auto(GStrv) ends = g_strsplit(text, ",", 2);
    return parse_seconds(ends[0], 0, &range->first) &&
           parse_seconds(ends[1] ? ends[1] : "", UINT64_MAX, &range->last);
}

/* "10%/2" is the second tenth of the recording, and "10%-20%" is too. "10%" is the first. */
static bool parse_share_range(const Machine *machine, const char *text, Range *range)
{
    char *rest;
    double from = 0;
    double to = g_ascii_strtod(text, &rest);
    if (g_str_has_prefix(rest, "%/")) {
        const double width = to;
        to = width * (double)g_ascii_strtoull(rest + 2, &rest, 10);
        from = to - width;
    } else {
        if (g_str_has_prefix(rest, "%-")) {
            from = to;
            to = g_ascii_strtod(rest + 2, &rest);
        }
        if (*rest++ != '%')
            return false;
    }
    if (*rest || !(0 <= from && from < to && to <= 100))
        return false;
    const uint64_t span = machine->last_time - machine->first_time;
    const long double percent = (long double)span / 100;
    range->first = machine->first_time + (uint64_t)(percent * from);
    range->last =
        to < 100 ? machine->first_time + MAX((uint64_t)(percent * to), 1) - 1 : UINT64_MAX;
    range->last = MAX(range->first, range->last);
    return true;
}

static bool parse_cpu_range(const Machine *machine, const char *text, Range *range)
{
    (void)machine;
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    return g_ascii_string_to_unsigned(ends[0], 10, 0, INT32_MAX, &range->first, NULL) &&
           g_ascii_string_to_unsigned(ends[ends[1] ? 1 : 0], 10, 0, INT32_MAX, &range->last, NULL);
}

static GArray *parse_ranges(const Machine *machine, const char *text, const char *separators,
                            bool (*parse)(const Machine *, const char *, Range *))
{
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(Range));
    g_auto(GStrv) items = g_strsplit_set(text, separators, -1);
    for (char **item = items; *item; item++) {
        Range range;
        if (!**item)
            continue;
        if (!parse(machine, *item, &range) || range.first > range.last)
            return NULL;
        g_array_append_val(ranges, range);
    }
    return ranges->len ? g_steal_pointer(&ranges) : NULL;
}

static bool samples_have(const PerfFile *file, uint64_t field)
{
    for (uint32_t i = 0; i < file->event_count; i++)
        if (file->events[i].attr.sample_type & field)
            return true;
    return false;
}

bool selection_parse(Selection *selection, const Machine *machine, const char *times,
                     const char *cpus, GError **error)
{
    if (times) {
        selection->times = strchr(times, '%')
                               ? parse_ranges(machine, times, ", ", parse_share_range)
                               : parse_ranges(machine, times, " ", parse_time_range);
        if (!selection->times)
            return FAIL(error, STATUS_USAGE,
                        "--time takes START,STOP in seconds as 'devprof script' shows them, or a "
                        "share such as 0%%-10%% or 10%%/2, not '%s'",
                        times);
        if (!samples_have(machine->file, PERF_SAMPLE_TIME))
            return FAIL(error, STATUS_USAGE,
                        "the samples have no times; leave out --time, or use perf record -T");
    }
    if (cpus) {
        selection->cpus = parse_ranges(machine, cpus, ", ", parse_cpu_range);
        if (!selection->cpus)
            return FAIL(error, STATUS_USAGE, "--cpu takes a list such as 0,2-3, not '%s'", cpus);
        if (!samples_have(machine->file, PERF_SAMPLE_CPU))
            return FAIL(error, STATUS_USAGE,
                        "the samples do not name their CPU; leave out --cpu, or use perf record "
                        "--sample-cpu");
    }
    return true;
}

void selection_clear(Selection *selection)
{
    g_clear_pointer(&selection->times, g_array_unref);
    g_clear_pointer(&selection->cpus, g_array_unref);
}
