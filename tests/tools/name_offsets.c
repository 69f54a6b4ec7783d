/* Usage: name_offsets [OPTION...] PATH < OFFSETS
 *
 * Names places in the binary that a recording would call PATH, without a recording. Reads one
 * hexadecimal offset a line, and prints a JSON object. */
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

#include "host/object/binary.h"

enum {
    MAX_FRAMES = 64,
    MAX_LINE_LENGTH = 64,
};

typedef struct {
    SymbolPaths paths;
    BinaryOrigin origin;
    char *kind, *identity_of, *mapping, *kernel_mapping, *reference;
} Options;

static bool parse_options(Options *options, int *argc, char ***argv, GError **error)
{
    const GOptionEntry entries[] = {
        {"symfs", 0, 0, G_OPTION_ARG_FILENAME, &options->paths.symfs, NULL, NULL},
        {"symdir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->paths.symdirs, NULL, NULL},
        {"kallsyms", 0, 0, G_OPTION_ARG_FILENAME, &options->paths.kallsyms, NULL, NULL},
        {"vmlinux", 0, 0, G_OPTION_ARG_FILENAME, &options->paths.vmlinux, NULL, NULL},
        {"recording-id", 0, 0, G_OPTION_ARG_STRING, &options->origin.recording_id, NULL, NULL},
        {"kind", 0, 0, G_OPTION_ARG_STRING, &options->kind, "file, kernel, module or jit", NULL},
        {"identity-of", 0, 0, G_OPTION_ARG_FILENAME, &options->identity_of, "What ran", "FILE"},
        {"mapping", 0, 0, G_OPTION_ARG_STRING, &options->mapping, NULL, "START,LENGTH,PGOFF"},
        {"kernel-mapping", 0, 0, G_OPTION_ARG_STRING, &options->kernel_mapping, "For a module",
         NULL},
        {"reference", 0, 0, G_OPTION_ARG_STRING, &options->reference, "The kernel's", "SYMBOL"},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("PATH");
    g_option_context_add_main_entries(context, entries, NULL);
    return g_option_context_parse(context, argc, argv, error) &&
           (*argc == 2 || FAIL(error, STATUS_USAGE, "give one PATH"));
}

static void clear_options(Options *options)
{
    const char *const strings[] = {options->paths.symfs,   options->paths.kallsyms,
                                   options->paths.vmlinux, options->origin.recording_id,
                                   options->kind,          options->identity_of,
                                   options->mapping,       options->kernel_mapping,
                                   options->reference};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_free((char *)strings[i]);
    g_strfreev(options->paths.symdirs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, clear_options)

static void place(BinaryKey *key, const char *mapping)
{
    uint64_t *const fields[] = {&key->start, &key->length, &key->pgoff};
    g_auto(GStrv) parts = g_strsplit(mapping ? mapping : "", ",", G_N_ELEMENTS(fields));
    for (size_t i = 0; parts[i]; i++)
        *fields[i] = g_ascii_strtoull(parts[i], NULL, 16);
}

static Binary *get_binary(BinarySet *set, const Options *options, const char *path)
{
    static const char *const kinds[] = {"file", "vdso", "kernel", "module", "jit"};
    BinaryKey kernel = {
        .kind = BINARY_KERNEL, .path = "[kernel.kallsyms]", .reference_symbol = options->reference};
    place(&kernel, options->kernel_mapping);
    if (options->kernel_mapping)
        binary_set_get(set, &kernel);
    BinaryKey key = {.path = path, .reference_symbol = options->reference};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_strcmp0(kinds[i], options->kind) == 0)
            key.kind = (BinaryKind)i;
    place(&key, options->mapping);
    if (options->identity_of) {
        const int fd = open(options->identity_of, O_RDONLY | O_CLOEXEC);
        key.identity = identity_of_file(fd);
        close(fd);
    }
    return binary_set_get(set, &key);
}

static json_t *describe(Binary *binary, uint64_t offset)
{
    Symbol symbol;
    const bool is_named = binary_find_symbol(binary, offset, &symbol);
    SourceFrame frames[MAX_FRAMES];
    const size_t count = binary_find_source(binary, offset, frames, MAX_FRAMES);
    json_t *source = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(
            source, json_pack("[s?s?i]", frames[i].function, frames[i].file, (int)frames[i].line));
    return json_pack("{s:s?,s:o}", "symbol", is_named ? symbol.name : NULL, "source", source);
}

int main(int argc, char **argv)
{
    g_auto(Options) options = {0};
    g_autoptr(GError) error = NULL;
    g_autoptr(BinarySet) set = parse_options(&options, &argc, &argv, &error)
                                   ? binary_set_new(&options.paths, &options.origin, &error)
                                   : NULL;
    if (!set) {
        g_printerr("%s\n", error->message);
        return (int)error_status(error);
    }
    Binary *binary = get_binary(set, &options, argv[1]);
    json_t *places = json_array();
    for (char line[MAX_LINE_LENGTH]; fgets(line, sizeof line, stdin);)
        json_array_append_new(places, describe(binary, g_ascii_strtoull(line, NULL, 16)));
    json_t *result = json_pack("{s:s,s:s?,s:o}", "name", binary_name(binary), "problem",
                               binary_problem(binary), "places", places);
    const int status = json_dumpf(result, stdout, JSON_COMPACT);
    json_decref(result);
    return status != 0;
}
