#include "host/analyze/listing.h"
#include "host/cli/analysis_flags.h"
#include "host/cli/cli.h"
#include "host/cli/output.h"
#include "host/fleet/folder.h"
#include "host/report/quality.h"
#include "host/report/report.h"
#include "host/report/script.h"

static Status run(Invocation *invocation, GError **error)
{
    const char *path = NULL;
    const char *fields = NULL;
    bool header = false;
    bool ignored = false;
    ScriptOptions options = {0};
    Output output = {0};
    g_auto(SymbolPaths) paths = {0};
    g_auto(SampleFlags) flags = {0};
    const Option own[] = {
        {"output", 'o', OPTION_STRING, &output.path, "FILE", "write to FILE"},
        {"fields", 'F', OPTION_STRING, &fields, "FIELD,...",
         "comm, pid, tid, cpu, time, period, event, trace, ip, sym, symoff, dso, srcline, "
         "brstack; +FIELD and -FIELD change the default"},
        {"hide-call-graph", 'G', OPTION_FLAG, &options.hide_stacks, NULL, "one line a sample"},
        {"ns", 0, OPTION_FLAG, &options.nanoseconds, NULL, "times to the nanosecond"},
        {"header", 0, OPTION_FLAG, &header, NULL, "also show the device and command"},
        {"no-pager", 0, OPTION_FLAG, &output.no_pager, NULL, "do not page on a terminal"},
        {"force", 'f', OPTION_FLAG, &ignored, NULL, NULL},
        {0}};
    const FlagTable input = input_flags(&path, ANY_INPUT_HELP);
    const FlagTable samples = sample_flags(&flags);
    const FlagTable symbols = symbol_flags(&paths);
    if (!cli_parse(invocation,
                   (const Option *[]){input.options, own, samples.options, symbols.options, NULL},
                   error))
        return STATUS_OK;
    if (!input_take_operand(invocation, &path, error))
        return STATUS_OK;
    if (!script_parse_fields(&options, fields, error) || !output_check(&output, path, error))
        return STATUS_USAGE;
    g_autoptr(GPtrArray) recordings = folder_list_runs(path, error);
    if (!recordings)
        return STATUS_FAILED;
    ProfileDetail detail = script_detail(&options);
    detail.inlines = flags.inlines;
    g_autoptr(Profile) profile = profile_new(detail);
    g_autoptr(Script) script = script_new(profile, &options);
    g_autoptr(Listing) listing = listing_open(recordings, &paths, &flags.analysis, &flags.filter,
                                              profile, script_lister(script), error);
    if (!listing || !output_open(&output, error))
        return STATUS_FAILED;
    if (header)
        report_header(profile, output.stream);
    script_start(script);
    listing_write(listing, output.stream);
    if (!output_close(&output, error))
        return STATUS_FAILED;
    g_autoptr(GPtrArray) lines = quality_lines(profile);
    for (guint i = 1; i < lines->len; i++)
        console_notice(invocation->console, "%s", (const char *)lines->pdata[i]);
    return profile_check_whole(profile, path, error) ? STATUS_OK : STATUS_FAILED;
}

const Verb verb_script = {
    .name = "script",
    .summary = "Print every sample, as perf script does",
    .synopsis = "[options] [FILE]",
    .examples = "  devprof script >app.txt    # for speedscope or stackcollapse-perf.pl\n"
                "  devprof script -G -F comm,tid,time,ip,sym\n",
    .max_operands = 1,
    .run = run,
};
