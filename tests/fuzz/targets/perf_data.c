/* A recording, and then a byte that picks the report. */
#include "host/analyze/listing.h"
#include "host/perfdata/dump.h"
#include "host/report/report.h"
#include "host/report/script.h"
#include "tests/fuzz/harness.h"

#define RECORDING "own.data"

static SymbolPaths paths_for(const char *path)
{
    /* An archive brings its own symfs. */
    return (SymbolPaths){.symfs = archive_is_zip(path) ? NULL : FUZZ_SYMFS};
}

static void print_report(const char *path, const char *format_name, bool branches)
{
    const ReportFormat *format = report_format_find(format_name, NULL, NULL);
    const ReportOptions options = {.sort = {{SORT_COMM, SORT_DSO, SORT_SYMBOL}, 3},
                                   .children = !branches,
                                   .branches = branches,
                                   .show_header = true,
                                   .graph = branches ? GRAPH_NONE : GRAPH_CALLER,
                                   .graph_limit = 0.5};
    const SymbolPaths paths = paths_for(path);
    const AnalysisOptions analysis = {.detail = report_detail(format, &options), .threads = 1};
    g_autoptr(Profile) profile = analyze(path, &paths, &analysis, NULL);
    if (profile && report_first_event(profile) < profile->events.count)
        format->write(profile, &options, fuzz_output(), NULL);
}

static void print_script(const char *path)
{
    ScriptOptions options = {0};
    script_parse_fields(&options, NULL, NULL);
    const SymbolPaths paths = paths_for(path);
    const ProfileFilter filter = {0};
    g_autoptr(GPtrArray) recordings = g_ptr_array_new();
    g_ptr_array_add(recordings, (char *)path);
    g_autoptr(Profile) profile = profile_new(script_detail(&options));
    g_autoptr(Script) script = script_new(profile, &options);
    g_autoptr(Listing) listing = listing_open(recordings, &paths, &(AnalysisOptions){.threads = 1},
                                              &filter, profile, script_lister(script), NULL);
    if (!listing)
        return;
    script_start(script);
    listing_write(listing, fuzz_output());
}

static void print_dump(const char *path)
{
    g_autoptr(PerfFile) file = perf_file_open(path, NULL);
    if (file)
        perf_file_dump(file, fuzz_output(), NULL);
}

void fuzz_report(const char *path, uint8_t choice)
{
    static const char *const formats[] = {"text", "json", "csv",   "folded",
                                          "html", "svg",  "pprof", "autofdo"};
    enum {
        BRANCHES = G_N_ELEMENTS(formats),
        SCRIPT,
        DUMP,
        WAYS
    };
    const unsigned way = choice % WAYS;
    if (way == DUMP)
        print_dump(path);
    else if (way == SCRIPT)
        print_script(path);
    else
        print_report(path, formats[way % BRANCHES], way == BRANCHES);
}

void fuzz_perf_data(Cursor input)
{
    fuzz_write(RECORDING, cursor_slice(&input, MAX(cursor_left(&input), 1) - 1));
    fuzz_report(RECORDING, cursor_u8(&input));
}
