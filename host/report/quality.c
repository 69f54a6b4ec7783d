#include "host/report/quality.h"

#include <inttypes.h>

#include "host/base/text.h"

enum {
    MAX_NAME_GAPS = 5
};

static const double LARGE_GAP_PERCENT = 1.0;

static int compare_gaps(const void *a, const void *b)
{
    const QualityGap *first = a;
    const QualityGap *second = b;
    const int kinds = strcmp(first->what, second->what);
    if (kinds || first->samples == second->samples)
        return kinds ? kinds : strcmp(first->binary->name, second->binary->name);
    return first->samples > second->samples ? -1 : 1;
}

static void add_name_gaps(const Profile *profile, GArray *gaps)
{
    for (uint32_t i = 0; i < profile->binaries.count; i++) {
        const ProfileBinary *binary = &profile->binaries.at[i];
        const QualityGap gap = {
            "names", binary, binary->unnamed_samples,
            percent_of(binary->unnamed_samples, profile->quality.samples),
            .cause =
                binary->problem
                    ? binary->problem
                    : "no symbol covers these addresses; pass --symdir with an unstripped copy"};
        if (gap.percent >= LARGE_GAP_PERCENT)
            g_array_append_val(gaps, gap);
    }
    g_array_sort(gaps, compare_gaps);
    g_array_set_size(gaps, MIN(gaps->len, MAX_NAME_GAPS));
}

static void add_stack_gaps(const Profile *profile, GArray *gaps)
{
    const ProfileQuality *quality = &profile->quality;
    g_autoptr(GHashTable) causes = g_hash_table_new(NULL, NULL);
    for (uint32_t first = 0; first < quality->stops.count; first++) {
        const ProfileStop *worst = &quality->stops.at[first];
        if (!g_hash_table_add(causes, (char *)worst->cause))
            continue;
        uint64_t stacks = 0;
        for (uint32_t i = first; i < quality->stops.count; i++) {
            const ProfileStop *stop = &quality->stops.at[i];
            if (stop->cause != worst->cause)
                continue;
            stacks += stop->stacks;
            worst = stop->stacks > worst->stacks ? stop : worst;
        }
        const QualityGap gap = {"stacks",     &profile->binaries.at[worst->binary],
                                stacks,       percent_of(stacks, quality->stacks),
                                worst->cause, worst->fix};
        if (gap.percent >= LARGE_GAP_PERCENT)
            g_array_append_val(gaps, gap);
    }
}

GArray *quality_gaps(const Profile *profile)
{
    GArray *gaps = g_array_new(FALSE, FALSE, sizeof(QualityGap));
    add_name_gaps(profile, gaps);
    add_stack_gaps(profile, gaps);
    g_array_sort(gaps, compare_gaps);
    return gaps;
}

G_GNUC_PRINTF(2, 3)
static void add_line(GPtrArray *lines, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(lines, text_printable(line));
}

static void add_losses(const ProfileQuality *quality, GPtrArray *lines)
{
    const struct {
        uint64_t count;
        const char *text;
    } losses[] = {
        {quality->lost_in_rings,
         "samples were lost to a full ring buffer; record with a larger -m or a lower -F"},
        {quality->lost_on_link, "samples were dropped because the link was too slow; lower -F, or "
                                "use --call-graph fp"},
        {quality->lost_in_kernel, "samples were dropped by the kernel; record with a lower -F"},
        {quality->shortened_stacks,
         "stacks were shortened to keep up; record with a lower -F to keep them whole"},
        {quality->lost_process_records, "records of processes and mappings were lost, so names may "
                                        "be missing; record with a larger -m"},
        {quality->damaged_records, "damaged samples were skipped; copy or record it again"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(losses); i++)
        if (losses[i].count)
            add_line(lines, "%" PRIu64 " %s", losses[i].count, losses[i].text);
    if (quality->unknown_records)
        add_line(lines, "%" PRIu64 " records of unknown types were skipped, the first of type %u",
                 quality->unknown_records, quality->first_unknown_type);
}

GPtrArray *quality_lines(const Profile *profile)
{
    const ProfileQuality *quality = &profile->quality;
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *stacks = quality->stacks ? g_strdup_printf("%.1f%% of stacks complete",
                                                                profile_complete_percent(profile))
                                              : g_strdup("no call graphs");
    add_line(lines, "%" PRIu64 " samples: %.1f%% named, %s, %" PRIu64 " lost (%.1f%%)%s",
             quality->samples, profile_named_percent(profile), stacks,
             profile_lost_samples(profile), profile_lost_percent(profile),
             quality->partial ? ", partial recording" : "");
    add_losses(quality, lines);
    for (guint i = 0; i < profile->notes->len; i++)
        add_line(lines, "%s", (const char *)profile->notes->pdata[i]);
    g_autoptr(GArray) gaps = quality_gaps(profile);
    for (guint i = 0; i < gaps->len; i++) {
        const QualityGap *gap = &g_array_index(gaps, QualityGap, i);
        if (gap->fix)
            add_line(lines, "%.1f%% of stacks stop early, most in %s: %s; %s", gap->percent,
                     gap->binary->name, gap->cause, gap->fix);
        else
            add_line(lines, "%.1f%% of samples have no name in %s: %s", gap->percent,
                     gap->binary->name, gap->cause);
    }
    return lines;
}
