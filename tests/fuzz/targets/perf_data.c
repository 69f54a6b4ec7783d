/* A recording, and then a byte that picks the report. */
#include "host/analyze/analyze.h"
#include "host/perfdata/dump.h"
#include "host/report/report.h"
#include "host/report/script.h"
#include "tests/fuzz/harness.h"

#define RECORDING "own.data"

static Profile *analyze_in_detail(const char *path, ProfileDetail detail)
{
    /* An archive brings its own symfs. */
    const SymbolPaths paths = {.symfs = archive_is_zip(path) ? NULL : FUZZ_SYMFS};
    return analyze(path, &paths, &(AnalysisOptions){.detail = detail, .threads = 1}, NULL);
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
    g_autoptr(Profile) profile = analyze_in_detail(path, report_detail(format, &options));
    if (profile && report_first_event(profile) < profile->events.count)
        format->write(profile, &options, fuzz_output(), NULL);
}

static void print_script(const char *path)
{
    ScriptOptions options = {0};
    script_parse_fields(&options, NULL, NULL);
    g_autoptr(Profile) profile = analyze_in_detail(path, script_detail(&options));
    if (profile)
        script_write(profile, &options, fuzz_output());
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
