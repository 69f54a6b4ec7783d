#include "host/cli/analysis_flags.h"
#include "host/cli/cli.h"
#include "host/cli/output.h"
#include "host/report/annotation.h"
#include "host/report/report.h"

typedef struct {
    const char *input;
    const char *format;
    const char *syntax;
    bool ignored;
    AnnotationOptions annotation;
    Output output;
    SymbolPaths paths;
    SampleFlags samples;
} AnnotateFlags;

static void annotate_flags_clear(AnnotateFlags *flags)
{
    g_strfreev(flags->annotation.source_dirs);
    symbol_paths_clear(&flags->paths);
    sample_flags_clear(&flags->samples);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AnnotateFlags, annotate_flags_clear)

static bool interpret(AnnotateFlags *flags, GError **error)
{
    if (!flags->format)
        flags->format =
            flags->output.path && g_str_has_suffix(flags->output.path, ".json") ? "json" : "text";
    if (!g_str_equal(flags->format, "text") && !g_str_equal(flags->format, "json"))
        return FAIL(error, STATUS_USAGE, "--format takes text or json, not '%s'", flags->format);
    flags->annotation.disassembler.intel_syntax = g_str_equal(flags->syntax, "intel");
    if (!flags->annotation.disassembler.intel_syntax && !g_str_equal(flags->syntax, "att"))
        return FAIL(error, STATUS_USAGE, "-M takes att or intel, not '%s'", flags->syntax);
    for (char **folder = flags->annotation.source_dirs; folder && *folder; folder++)
        if (!g_file_test(*folder, G_FILE_TEST_IS_DIR))
            return FAIL(error, STATUS_USAGE, "--source-dir %s is not a folder", *folder);
    return output_check(&flags->output, flags->input, error);
}

static bool parse(Invocation *invocation, AnnotateFlags *flags, GError **error)
{
    const Option own[] = {
        {"symbol", 's', OPTION_STRING, &flags->annotation.symbol, "SYMBOL", NULL},
        {"output", 'o', OPTION_STRING, &flags->output.path, "FILE", "write to FILE"},
        {"format", 0, OPTION_STRING, &flags->format, "FORMAT", "text or json"},
        {"source-dir", 0, OPTION_LIST, &flags->annotation.source_dirs, "DIR",
         "where the sources are now; may be repeated"},
        {"disassembler-style", 'M', OPTION_STRING, &flags->syntax, "STYLE",
         "att (default) or intel, for x86"},
        {"no-pager", 0, OPTION_FLAG, &flags->output.no_pager, NULL, "do not page on a terminal"},
        {"stdio", 0, OPTION_FLAG, &flags->ignored, NULL, NULL},
        {0}};
    const FlagTable input = input_flags(&flags->input, ANY_INPUT_HELP);
    const FlagTable samples = sample_flags(&flags->samples);
    const FlagTable symbols = symbol_flags(&flags->paths);
    if (!cli_parse(invocation,
                   (const Option *[]){input.options, own, samples.options, symbols.options, NULL},
                   error))
        return false;
    if (invocation->operands[0])
        flags->annotation.symbol = invocation->operands[0];
    return interpret(flags, error);
}

static bool annotate(const Console *console, AnnotateFlags *flags, GError **error)
{
    g_autoptr(Analysis) analysis = analysis_open(flags->input, &flags->paths, error);
    const ProfileFilter *filter = &flags->samples.filter;
    g_autoptr(Profile) profile =
        profile_new((ProfileDetail){.leaves_only = true,
                                    .thread_names_only = !filter->pids && !filter->tids,
                                    .addresses = true});
    if (!analysis || !analysis_add_to(analysis, &flags->samples.analysis, profile, error) ||
        !profile_filter(profile, filter, error))
        return false;
    const uint32_t event = report_first_event(profile);
    if (event == profile->events.count)
        return profile_check_whole(profile, flags->input, error);
    flags->annotation.disassembler.arch = analysis_file(analysis)->arch;
    flags->annotation.recorded_at = analysis_file(analysis)->finished_at / G_USEC_PER_SEC;
    g_autoptr(GPtrArray) annotations =
        annotations_new(profile, event, analysis_binary_set(analysis), &flags->annotation, error);
    if (!annotations || !output_open(&flags->output, error))
        return false;
    if (g_str_equal(flags->format, "json"))
        annotations_write_json(annotations, flags->output.stream);
    else
        annotations_write_text(annotations, flags->output.stream);
    if (!output_close(&flags->output, error))
        return false;
    for (guint i = 0; i < annotations->len; i++) {
        const GPtrArray *notices = ((const Annotation *)annotations->pdata[i])->notices;
        for (guint k = 0; k < notices->len; k++)
            console_notice(console, "%s", (const char *)notices->pdata[k]);
    }
    return profile_check_whole(profile, flags->input, error);
}

static Status run(Invocation *invocation, GError **error)
{
    g_auto(AnnotateFlags) flags = {.syntax = "att"};
    if (!parse(invocation, &flags, error))
        return STATUS_OK;
    return annotate(invocation->console, &flags, error) ? STATUS_OK : STATUS_FAILED;
}

const Verb verb_annotate = {
    .name = "annotate",
    .summary = "Show a function's samples by source line and instruction",
    .synopsis = "[options] [SYMBOL]",
    .examples = "  devprof annotate                 # the hottest function\n"
                "  devprof annotate parse --symdir out/ --source-dir ~/src/app\n"
                "  devprof annotate schedule --vmlinux vmlinux\n",
    .max_operands = 1,
    .run = run,
};
