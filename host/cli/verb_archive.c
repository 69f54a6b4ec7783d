#include <sys/stat.h>

#include "host/analyze/pack.h"
#include "host/base/text.h"
#include "host/cli/analysis_flags.h"
#include "host/cli/cli.h"
#include "host/cli/output.h"
#include "host/report/quality.h"

static bool is_special(const char *path)
{
    struct stat status;
    return g_str_equal(path, "-") ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

static void print_result(const char *path, unsigned file_count, const Profile *profile)
{
    struct stat status = {0};
    stat(path, &status);
    g_autofree char *size = g_format_size(status.st_size);
    g_autofree char *name = text_printable(path);
    printf("%s: %s, the recording and %u other file%s\n", name, size, file_count,
           file_count == 1 ? "" : "s");
    g_autoptr(GPtrArray) lines = quality_lines(profile);
    for (guint i = 0; i < lines->len; i++)
        puts(lines->pdata[i]);
    puts("It holds whole binaries, paths and command lines: share it as you would those.");
}

static bool archive(PackOptions *options, const Console *console, GError **error)
{
    if (is_special(options->input) || is_special(options->output))
        return FAIL(error, STATUS_USAGE,
                    "archive reads a file and writes one; name both, not a pipe");
    if (!output_check(&(Output){.path = options->output}, options->input, error))
        return false;
    unsigned file_count = 0;
    g_autoptr(Profile) profile = pack_recording(options, console, &file_count, error);
    if (!profile)
        return false;
    print_result(options->output, file_count, profile);
    return profile_check_whole(profile, options->input, error);
}

static Status run(Invocation *invocation, GError **error)
{
    PackOptions options = {0};
    g_auto(SymbolPaths) paths = {0};
    const Option own[] = {{"output", 'o', OPTION_STRING, &options.output, "FILE",
                           "default: the recording's name, and .zip"},
                          {"all", 0, OPTION_FLAG, &options.all_binaries, NULL,
                           "also binaries that no stack passes through"},
                          {0}};
    const FlagTable input = input_flags(&options.input, ONE_INPUT_HELP);
    const FlagTable symbols = symbol_flags(&paths);
    if (!cli_parse(invocation, (const Option *[]){input.options, own, symbols.options, NULL},
                   error))
        return STATUS_OK;
    options.paths = paths;
    if (!input_take_operand(invocation, &options.input, error))
        return STATUS_OK;
    g_autofree char *folder = g_path_get_dirname(options.input);
    g_autofree char *beside =
        g_strconcat(g_str_has_suffix(options.input, "/") ? folder : options.input, ".zip", NULL);
    options.output = options.output ? options.output : beside;
    return archive(&options, invocation->console, error) ? STATUS_OK : STATUS_FAILED;
}

const Verb verb_archive = {
    .name = "archive",
    .summary = "Pack a recording and its symbols into one file that reports anywhere",
    .synopsis = "[options] [FILE]",
    .examples = "  devprof archive --symdir out/ -o slow-start.zip\n"
                "  devprof report -i slow-start.zip    # on any machine\n",
    .max_operands = 1,
    .run = run,
};
