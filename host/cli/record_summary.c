#include "host/cli/record_summary.h"

#include <inttypes.h>

#include "host/base/text.h"
#include "host/cli/analysis_flags.h"
#include "host/report/json.h"
#include "host/report/report.h"

static void append_option(GString *command, const char *name, const char *value)
{
    const bool plain = g_regex_match_simple("^[\\w@%+=:,./-]+$", value, G_REGEX_RAW, 0);
    g_autofree char *quoted = plain ? g_strdup(value) : g_shell_quote(value);
    g_string_append_printf(command, " %s ", name);
    text_append_printable(command, quoted);
}

char *report_command(const char *recording, const SymbolPaths *paths)
{
    GString *command = g_string_new("devprof report -g");
    if (strcmp(recording, DEFAULT_RECORDING) != 0)
        append_option(command, "-i", recording);
    if (paths->symfs)
        append_option(command, "--symfs", paths->symfs);
    for (char **symdir = paths->symdirs; symdir && *symdir; symdir++)
        append_option(command, "--symdir", *symdir);
    return g_string_free(command, FALSE);
}

void record_summary_print(const RecordOptions *options, const RecordResult *result, FILE *out)
{
    const Profile *profile = result->profile;
    if (!profile->quality.samples)
        return;
    report_summary(profile, out);
    for (guint i = 0; result->run.counts->len > 1 && i < profile->facts->len; i++) {
        g_autofree char *fact = text_printable(profile->facts->pdata[i]);
        if (g_str_has_prefix(fact, "Running time"))
            fprintf(out, "%s\n", fact);
    }
    g_autofree char *command = report_command(options->output, &options->paths);
    fprintf(out, "\nFull report: %s\n", command);
}

static json_t *readers_json(const GArray *stats)
{
    json_t *readers = json_array();
    for (guint i = 0; i < stats->len; i++) {
        const WireReaderStats *reader = &g_array_index(stats, WireReaderStats, i);
        json_array_append_new(readers, json_pack("{sI sI sI sI}", "id", (json_int_t)reader->id,
                                                 "bytes", (json_int_t)reader->bytes, "polls",
                                                 (json_int_t)reader->polls, "skipped_polls",
                                                 (json_int_t)reader->skipped_polls));
    }
    return readers;
}

static json_t *events_json(const RecordResult *result)
{
    json_t *events = json_array();
    for (guint i = 0; i < MIN(result->run.counts->len, result->profile->events.count); i++) {
        const ProfileEvent *event = &result->profile->events.at[i];
        const WireCount *count = &g_array_index(result->run.counts, WireCount, i);
        json_array_append_new(
            events, json_pack("{so sI sI sf sf}", "name", report_json_text(event->name), "samples",
                              (json_int_t)event->samples, "count", (json_int_t)count->value,
                              "enabled_seconds", (double)count->enabled_ns / 1e9, "running_seconds",
                              (double)count->running_ns / 1e9));
    }
    return events;
}

json_t *record_summary_json(const Device *device, const RecordOptions *options,
                            const RecordResult *result)
{
    const Profile *profile = result->profile;
    const WireOutcome *outcome = &result->run.outcome;
    json_t *root =
        json_pack("{so so sb}", "device", report_json_text(link_name(device->link)), "output",
                  report_json_text(options->output), "partial", profile->quality.partial);
    const struct {
        const char *name;
        uint64_t value;
    } counts[] = {{"samples", profile->quality.samples},
                  {"lost", profile_lost_samples(profile)},
                  {"wire_bytes", result->totals.wire_bytes},
                  {"pulled_files", result->pulled_files},
                  {"pulled_bytes", result->pulled_bytes},
                  {"uploaded_bytes", device->deployment.uploaded_bytes},
                  {"agent_peak_rss_bytes", outcome->agent_peak_rss_bytes}};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        json_object_set_new(root, counts[i].name, json_integer((json_int_t)counts[i].value));
    json_object_set_new(root, "agent_cpu_seconds", json_real((double)outcome->agent_cpu_ns / 1e9));
    json_object_set_new(root, "elapsed_seconds", json_real((double)outcome->elapsed_ns / 1e9));
    json_object_set_new(root, "quality", report_json_quality(profile));
    json_object_set_new(root, "events", events_json(result));
    json_object_set_new(root, "readers", readers_json(result->run.reader_stats));
    return root;
}

void reader_stats_print(const GArray *stats, unsigned round)
{
    enum {
        ROUNDS_PER_HEADER = 10
    };
    if (round % ROUNDS_PER_HEADER == 0)
        fprintf(stderr, "%6s %14s %10s %14s\n", "reader", "bytes written", "polls",
                "skipped polls");
    for (guint i = 0; i < stats->len; i++) {
        const WireReaderStats *reader = &g_array_index(stats, WireReaderStats, i);
        fprintf(stderr, "%6" PRIu64 " %14" PRIu64 " %10" PRIu64 " %14" PRIu64 "\n", reader->id,
                reader->bytes, reader->polls, reader->skipped_polls);
    }
}
