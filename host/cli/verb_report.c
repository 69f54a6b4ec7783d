#include <unistd.h>

#include "host/cli/analysis_flags.h"
#include "host/cli/cli.h"
#include "host/cli/output.h"
#include "host/perfdata/dump.h"
#include "host/report/quality.h"
#include "host/report/table.h"

static const double DEFAULT_GRAPH_LIMIT = 0.5;

typedef struct {
    const char *input;
    const char *format_name;
    const char *sort;
    const char *graph;
    const char *percentage;
    const char *binary;
    bool dump;
    bool header_only;
    bool ignored;
    ReportOptions report;
    Output output;
    Gates gates;
    SymbolPaths paths;
    SampleFlags samples;
} ReportFlags;

static void report_flags_clear(ReportFlags *flags)
{
    g_clear_pointer(&flags->report.binary_pattern, g_regex_unref);
    symbol_paths_clear(&flags->paths);
    sample_flags_clear(&flags->samples);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReportFlags, report_flags_clear)

/* perf's form is a list in any order, as in "graph,0.5,caller". */
static bool parse_graph(const char *text, ReportOptions *options, GError **error)
{
    options->graph = options->children ? GRAPH_CALLER : GRAPH_CALLEE;
    options->graph_limit =
        options->percent_limit > 0 ? options->percent_limit : DEFAULT_GRAPH_LIMIT;
    options->graph_blocked_time = !text && !options->children;
    bool is_none = !text;
    g_auto(GStrv) words = g_strsplit(text ? text : "", ",", -1);
    for (char **word = words; *word; word++) {
        char *rest;
        const double number = g_ascii_strtod(*word, &rest);
        if (g_str_equal(*word, "none"))
            is_none = true;
        else if (g_str_equal(*word, "caller") || g_str_equal(*word, "callee"))
            options->graph = g_str_equal(*word, "caller") ? GRAPH_CALLER : GRAPH_CALLEE;
        else if (**word && !*rest && number >= 0)
            options->graph_limit = number;
        else if (!g_strv_contains((const char *[]){"graph", "function", "percent", NULL}, *word))
            return FAIL(error, STATUS_USAGE,
                        "--call-graph takes caller, callee or none, and a least percentage, as in "
                        "caller,0.5; not '%s'",
                        text);
    }
    if (is_none)
        options->graph = GRAPH_NONE;
    return true;
}

static bool interpret_branches(ReportFlags *flags, GError **error)
{
    ReportOptions *report = &flags->report;
    const ReportFormat *format = report_format_find(flags->format_name, flags->output.path, error);
    if (!format)
        return false;
    for (unsigned i = 0; i < report->sort.count; i++)
        report->branches |= report->sort.keys[i] >= SORT_DSO_FROM;
    if (report->branches && (report->children || flags->graph || format->detail.timeline))
        return FAIL(error, STATUS_USAGE,
                    "-b counts branches, which have no callers and no times; leave out -g and "
                    "--children, and use text, json, csv or folded");
    if (format->detail.edges == EDGES_AUTOFDO && flags->samples.inlines)
        return FAIL(error, STATUS_USAGE, "AutoFDO text holds only addresses; leave out --inline");
    if (!flags->binary)
        return true;
    if (format->detail.edges != EDGES_AUTOFDO)
        return FAIL(error, STATUS_USAGE, "--binary is for --format autofdo; use --dsos here");
    g_autoptr(GError) cause = NULL;
    report->binary_pattern = g_regex_new(flags->binary, G_REGEX_RAW, 0, &cause);
    return report->binary_pattern ||
           FAIL(error, STATUS_USAGE, "--binary takes a regular expression: %s", cause->message);
}

static bool interpret(ReportFlags *flags, GError **error)
{
    ProfileFilter *filter = &flags->samples.filter;
    filter->whole_stacks = flags->report.children;
    filter->relative = g_str_equal(flags->percentage, "relative");
    flags->report.filter = filter;
    if (!filter->relative && !g_str_equal(flags->percentage, "absolute"))
        return FAIL(error, STATUS_USAGE, "--percentage takes relative or absolute, not '%s'",
                    flags->percentage);
    if (!flags->sort)
        flags->sort = flags->report.branches ? BRANCH_SORT_ORDER : DEFAULT_SORT_ORDER;
    return sort_order_parse(&flags->report.sort, flags->sort, error) &&
           interpret_branches(flags, error) && parse_graph(flags->graph, &flags->report, error) &&
           gates_validate(&flags->gates, error) &&
           output_check(&flags->output, flags->input, error);
}

static bool parse(Invocation *invocation, ReportFlags *flags, GError **error)
{
    ReportOptions *report = &flags->report;
    const Option own[] = {
        {"output", 'o', OPTION_STRING, &flags->output.path, "FILE",
         "write to FILE, in the format that its extension names"},
        {"format", 0, OPTION_STRING, &flags->format_name, "FORMAT",
         "text, json, csv, folded, html, svg, pprof or autofdo"},
        {"sort", 's', OPTION_STRING, &flags->sort, "KEY,...",
         "comm, pid, tid, cpu, dso, symbol, srcline, srcfile (default: " DEFAULT_SORT_ORDER ")"},
        {"call-graph", 'g', OPTION_OPTIONAL, &flags->graph, "ORDER",
         "a tree below each row: caller, callee or none"},
        {"children", 0, OPTION_TOGGLE, &report->children, NULL,
         "rank by time in a function and all that it calls"},
        {"branch-stack", 'b', OPTION_FLAG, &report->branches, NULL,
         "count taken branches, by source and target"},
        {"binary", 0, OPTION_STRING, &flags->binary, "REGEX", "for autofdo: only these binaries"},
        {"show-nr-samples", 'n', OPTION_FLAG, &report->show_samples, NULL, "add a sample count"},
        {"percent-limit", 0, OPTION_NUMBER, &report->percent_limit, "PERCENT",
         "hide lighter rows and branches"},
        {"percentage", 0, OPTION_STRING, &flags->percentage, "MODE",
         "absolute (default), or relative to what the filters leave"},
        {"full-source-path", 0, OPTION_FLAG, &report->full_source_paths, NULL,
         "show source files with their folders"},
        {"header", 0, OPTION_FLAG, &report->show_header, NULL, "also show the device and command"},
        {"header-only", 0, OPTION_FLAG, &flags->header_only, NULL, "show only those"},
        {"dump-raw-trace", 'D', OPTION_FLAG, &flags->dump, NULL, "list the records themselves"},
        {"no-pager", 0, OPTION_FLAG, &flags->output.no_pager, NULL, "do not page on a terminal"},
        {"stdio", 0, OPTION_FLAG, &flags->ignored, NULL, "as in perf; always so"},
        {"force", 'f', OPTION_FLAG, &flags->ignored, NULL, NULL},
        {0}};
    const FlagTable input = input_flags(&flags->input, ANY_INPUT_HELP);
    const FlagTable samples = sample_flags(&flags->samples);
    const FlagTable symbols = symbol_flags(&flags->paths);
    const FlagTable gates = gate_flags(&flags->gates);
    if (!cli_parse(invocation,
                   (const Option *[]){input.options, own, samples.options, symbols.options,
                                      gates.options, NULL},
                   error))
        return false;
    return input_take_operand(invocation, &flags->input, error) && interpret(flags, error);
}

static bool dump(ReportFlags *flags, GError **error)
{
    g_autoptr(PerfFile) file = perf_file_open(flags->input, error);
    if (!file || !output_open(&flags->output, error))
        return false;
    return perf_file_dump(file, flags->output.stream, error) &&
           output_close(&flags->output, error) && perf_file_check_whole(file, error);
}

static void give_notices(const Console *console, const ReportFormat *format, const Profile *profile)
{
    g_autoptr(GPtrArray) lines = quality_lines(profile);
    for (guint i = 1; !format->shows_quality && i < lines->len; i++)
        console_notice(console, "%s", (const char *)lines->pdata[i]);
    const uint32_t first = report_first_event(profile);
    for (uint32_t i = first + 1; format->shows_one_event && i < profile->events.count; i++)
        if (profile->events.at[i].samples)
            console_notice(console, "this shows %s; for the other samples, use --event %s",
                           profile->events.at[first].name, profile->events.at[i].name);
}

static bool report(const Console *console, ReportFlags *flags, GError **error)
{
    const ReportFormat *format = report_format_find(flags->format_name, flags->output.path, error);
    if (!format)
        return false;
    if (format->is_binary && !flags->output.path && isatty(STDOUT_FILENO))
        return FAIL(error, STATUS_USAGE, "%s is not for a terminal; name a file with -o",
                    format->name);
    g_autoptr(Profile) profile = sample_flags_analyze(&flags->samples, flags->input, &flags->paths,
                                                      report_detail(format, &flags->report), error);
    if (!profile || !output_open(&flags->output, error))
        return false;
    if (flags->header_only) {
        report_header(profile, flags->output.stream);
        return output_close(&flags->output, error);
    }
    const bool written = format->write(profile, &flags->report, flags->output.stream, error);
    if (!output_close(&flags->output, written ? error : NULL) || !written)
        return false;
    give_notices(console, format, profile);
    return gates_check(&flags->gates, profile, error) &&
           profile_check_whole(profile, flags->input, error);
}

static Status run(Invocation *invocation, GError **error)
{
    g_auto(ReportFlags) flags = {.percentage = "absolute"};
    if (!parse(invocation, &flags, error))
        return STATUS_OK;
    const bool done = flags.dump ? dump(&flags, error) : report(invocation->console, &flags, error);
    return done ? STATUS_OK : STATUS_FAILED;
}

const Verb verb_report = {
    .name = "report",
    .summary = "Show where a recording's time went",
    .synopsis = "[options] [FILE]",
    .examples = "  devprof report\n"
                "  devprof report --children -g --percent-limit 2\n"
                "  devprof report -i app.data --sort dso,srcline --symdir out/\n"
                "  devprof report -o profile.html    # or flame.svg, or profile.pb.gz for pprof\n",
    .max_operands = 1,
    .run = run,
};
