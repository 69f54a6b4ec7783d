#include "host/base/text.h"
#include "host/cli/analysis_flags.h"
#include "host/cli/cli.h"

enum {
    ID_WIDTH = 2 * IDENTITY_MAX_SIZE
};

static void print_binary(Binary *binary, bool verbose)
{
    const Identity *identity = &binary_key(binary)->identity;
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%-*s ", ID_WIDTH,
                    identity_is_known(identity) ? identity_text(identity).text : "");
    text_append_printable(line, binary_name(binary));
    if (verbose) {
        const char *path = binary_local_path(binary);
        const char *problem = binary_problem(binary);
        if (path)
            text_append_printable(g_string_append(line, "\n    file: "), path);
        if (problem)
            text_append_printable(g_string_append(line, "\n    problem: "), problem);
        if (!path && !problem)
            g_string_append(line, "\n    named from a list of symbols, without a file");
    }
    puts(line->str);
}

static GHashTable *hit_binaries(const Analysis *analysis, const Profile *profile)
{
    GHashTable *hits = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < profile->binaries.count; i++)
        g_hash_table_add(
            hits, binary_set_get(analysis_binary_set(analysis), &profile->binaries.at[i].key));
    return hits;
}

static Status run(Invocation *invocation, GError **error)
{
    const char *path = NULL;
    bool with_hits = false;
    bool verbose = false;
    g_auto(SymbolPaths) paths = {0};
    const Option own[] = {{"with-hits", 'H', OPTION_FLAG, &with_hits, NULL,
                           "only binaries that a stack passes through"},
                          {"verbose", 'v', OPTION_FLAG, &verbose, NULL,
                           "say which file serves each binary, or why none does"},
                          {0}};
    const FlagTable input = input_flags(&path, ONE_INPUT_HELP);
    const FlagTable symbols = symbol_flags(&paths);
    if (!cli_parse(invocation, (const Option *[]){input.options, own, symbols.options, NULL},
                   error))
        return STATUS_OK;
    if (!input_take_operand(invocation, &path, error))
        return STATUS_OK;
    g_autoptr(Analysis) analysis = analysis_open(path, &paths, error);
    const AnalysisOptions options = {0};
    g_autoptr(Profile) profile = profile_new(options.detail);
    if (!analysis || (with_hits && !analysis_add_to(analysis, &options, profile, error)))
        return STATUS_FAILED;

    g_autoptr(GHashTable) hits = hit_binaries(analysis, profile);
    g_autoptr(GPtrArray) binaries = analysis_list_binaries(analysis);
    for (guint i = 0; i < binaries->len; i++) {
        Binary *binary = binaries->pdata[i];
        const BinaryKey *key = binary_key(binary);
        if (key->kind != BINARY_OPAQUE &&
            (with_hits ? g_hash_table_contains(hits, binary)
                       : verbose || identity_is_known(&key->identity)))
            print_binary(binary, verbose);
    }
    return perf_file_check_whole(analysis_file(analysis), error) ? STATUS_OK : STATUS_PARTIAL;
}

const Verb verb_buildid_list = {
    .name = "buildid-list",
    .summary = "List a recording's binaries and their build ids",
    .synopsis = "[options] [FILE]",
    .examples = "  devprof buildid-list --with-hits\n"
                "  devprof buildid-list --with-hits -v --symdir out/    # why has this no names?\n",
    .max_operands = 1,
    .run = run,
};
