#include "host/capture/collect_process.h"

#include <errno.h>
#include <unistd.h>

#include "host/capture/collect_replay.h"
#include "host/capture/needs.h"
#include "host/capture/pull.h"
#include "host/report/json.h"
#include "host/report/report.h"

typedef struct {
    const Collection *collection;
    const char *store;
    const char *folder;
    const Symfs *symfs;
    Puller *puller;
} Processor;

json_t *collect_config_json(const CollectConfig *config)
{
    return json_pack("{so so sf sf sI so}", "provider", report_json_text(config->provider), "event",
                     report_json_text(config->event_name), "interval_seconds",
                     (double)config->limits.interval_ms / 1000, "duration_seconds",
                     (double)config->limits.duration_ms / 1000, "storage_limit",
                     (json_int_t)config->limits.storage_limit, "binary",
                     report_json_text(config->binary_pattern));
}

static bool write_config(const Processor *processor, const StoredTrace *trace, GError **error)
{
    json_auto_t *config = collect_config_json(&trace->config);
    json_object_set_new(config, "device",
                        report_json_text(link_name(processor->collection->device->link)));
    json_object_set_new(config, "machine", report_json_text(trace->info.machine));
    json_object_set_new(config, "kernel", report_json_text(trace->info.release));
    g_autofree char *json = json_dumps(config, REPORT_JSON_FLAGS | JSON_INDENT(2));
    g_autofree char *text = g_strconcat(json, "\n", NULL);
    g_autofree char *path = g_build_filename(processor->folder, COLLECT_CONFIG_FILE, NULL);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

static bool write_recording(const Processor *processor, const StoredTrace *trace, const char *path,
                            GError **error)
{
    g_autofree char *unfinished = g_strconcat(path, SYMFS_PARTIAL_SUFFIX, NULL);
    unlink(unfinished);
    const bool written =
        stored_trace_replay(processor->collection->device, processor->store, trace,
                            processor->symfs, unfinished, error) &&
        path_flush(unfinished, error) &&
        (rename(unfinished, path) == 0 ||
         FAIL(error, STATUS_FAILED, "cannot write %s: %s", path, g_strerror(errno)));
    unlink(unfinished);
    return written;
}

/* Leaves the stacks that pass through a binary that matches. */
static bool narrow(Profile *profile, const GRegex *pattern, GError **error)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (uint32_t i = 0; i < profile->binaries.count; i++)
        if (g_regex_match(pattern, profile->binaries.at[i].name, 0, NULL))
            g_strv_builder_add(names, profile->binaries.at[i].name);
    g_auto(ProfileFilter) filter = {.binaries = g_strv_builder_end(names), .whole_stacks = true};
    return profile_filter(profile, &filter, error);
}

static bool write_profile(const CollectConfig *config, const char *recording, const char *stem,
                          GError **error)
{
    const bool is_etm = g_str_equal(config->provider, COLLECT_PROVIDER_ETM);
    const ReportFormat *format = report_format_find(is_etm ? "autofdo" : "folded", NULL, NULL);
    g_autoptr(GRegex) pattern = g_regex_new(config->binary_pattern, G_REGEX_RAW, 0, error);
    g_autoptr(Profile) profile = pattern
                                     ? analyze(recording, &(SymbolPaths){0},
                                               &(AnalysisOptions){.detail = format->detail}, error)
                                     : NULL;
    if (!profile || (!is_etm && *config->binary_pattern && !narrow(profile, pattern, error)))
        return false;
    g_autofree char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    /* It is no failure that none of the binaries ran during one trace. */
    format->write(profile, &(ReportOptions){.binary_pattern = pattern}, out, NULL);
    fclose(out);
    g_autofree char *path = g_strconcat(stem, ".", format->name, NULL);
    return g_file_set_contents_full(path, text, (gssize)size,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, error);
}

static bool process_one(const Processor *processor, const char *name, CollectHarvest *harvest,
                        GError **error)
{
    if (!collect_name_is_plain(name))
        return FAIL(error, STATUS_FAILED, "no collector gives such a name");
    g_autofree char *stem = g_strdup_printf(
        "%s/%.*s", processor->folder, (int)(strlen(name) - strlen(COLLECT_TRACE_SUFFIX)), name);
    g_autofree char *path = g_strconcat(stem, ".data", NULL);
    g_auto(StoredTrace) trace = {0};
    if (!stored_trace_fetch(processor->collection->device, processor->store, name, &trace, error) ||
        !write_recording(processor, &trace, path, error))
        return false;
    const SymbolPaths paths = {0};
    g_autoptr(Profile) profile = analyze(path, &paths, &(AnalysisOptions){0}, error);
    if (!profile || !puller_complete(processor->puller, path, &paths, &profile, error))
        return false;
    needs_note(processor->symfs, path, profile);
    if (!write_profile(&trace.config, path, stem, error) ||
        !write_config(processor, &trace, error) || !path_flush(processor->folder, error) ||
        !collect_remove(processor->collection, name, error))
        return false;
    harvest->recordings++;
    harvest->samples += profile->quality.samples;
    return true;
}

static bool process_all(const Processor *processor, char **names, uint32_t count,
                        CollectHarvest *harvest, GError **error)
{
    const Device *device = processor->collection->device;
    unsigned failures = 0;
    for (; *names && session_state(device->session) == SESSION_ALIVE; names++) {
        if (!g_str_has_suffix(*names, COLLECT_TRACE_SUFFIX))
            continue;
        console_progress(device->console, "fetching recording %u of %u",
                         (unsigned)harvest->recordings + failures + 1, count);
        g_autoptr(GError) cause = NULL;
        if (process_one(processor, *names, harvest, &cause))
            continue;
        console_notice(device->console, "%s: %s", *names, cause->message);
        failures++;
    }
    console_progress_end(device->console);
    return (!failures && session_state(device->session) == SESSION_ALIVE) ||
           FAIL(error, STATUS_PARTIAL,
                "what was not fetched is still in %s on the device; run 'collect process' again, "
                "or delete a damaged file there",
                processor->store);
}

bool collect_process(const Collection *collection, const char *folder, CollectHarvest *harvest,
                     GError **error)
{
    Device *device = collection->device;
    g_auto(CollectStatus) status = {0};
    if (!collect_status(collection, &status, error))
        return false;
    if (!status.numbers.recordings)
        return true;
    if (g_mkdir_with_parents(folder, 0777) != 0)
        return FAIL(error, STATUS_USAGE, "cannot make the folder %s: %s; choose another with -o",
                    folder, g_strerror(errno));
    g_autoptr(Symfs) symfs = symfs_open(NULL, link_name(device->link), error);
    if (!symfs)
        return false;
    /* Any id says that the recordings are ours; only JIT files are kept under it. */
    g_auto(Puller) puller = puller_make(device, symfs, "collected");
    puller.skips_jit_files = true;
    g_auto(GStrv) names = session_list_folder(device->session, status.store);
    return process_all(&(Processor){collection, status.store, folder, symfs, &puller}, names,
                       status.numbers.recordings, harvest, error);
}
