#include "host/cli/options.h"

#include <getopt.h>
#include <math.h>
#include <string.h>

/* getopt_long returns FIRST_CODE + the spelling's index for a long option. */
enum {
    FIRST_CODE = 256,
    HELP_COLUMN = 30
};

typedef struct {
    const Option *option;
    bool negated;
} Spelling;

typedef struct {
    GArray *spellings; /* Spelling */
    GArray *longs;     /* struct option, in step with spellings */
    GString *letters;
    GStringChunk *names;
} Grammar;

static void grammar_clear(Grammar *grammar)
{
    g_array_unref(grammar->spellings);
    g_array_unref(grammar->longs);
    g_string_free(grammar->letters, TRUE);
    g_string_chunk_free(grammar->names);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Grammar, grammar_clear)

static int argument_rule(const Option *option)
{
    if (option->kind == OPTION_FLAG || option->kind == OPTION_TOGGLE)
        return no_argument;
    return option->kind == OPTION_OPTIONAL ? optional_argument : required_argument;
}

static void grammar_add(Grammar *grammar, const Option *option, bool negated)
{
    g_autofree char *name = g_strconcat(negated ? "no-" : "", option->name, NULL);
    const struct option entry = {g_string_chunk_insert(grammar->names, name), argument_rule(option),
                                 NULL, FIRST_CODE + (int)grammar->longs->len};
    const Spelling spelling = {option, negated};
    g_array_append_val(grammar->longs, entry);
    g_array_append_val(grammar->spellings, spelling);
    if (option->letter && !negated)
        g_string_append_printf(grammar->letters, "%c%.*s", option->letter, entry.has_arg, "::");
}

static Grammar grammar_build(const Option *const *tables, bool stop_at_operand)
{
    Grammar grammar = {g_array_new(FALSE, FALSE, sizeof(Spelling)),
                       g_array_new(TRUE, TRUE, sizeof(struct option)),
                       g_string_new(stop_at_operand ? "+:" : ":"), g_string_chunk_new(256)};
    for (; *tables; tables++) {
        for (const Option *option = *tables; option->name; option++) {
            grammar_add(&grammar, option, false);
            if (option->kind == OPTION_TOGGLE)
                grammar_add(&grammar, option, true);
        }
    }
    return grammar;
}

static const Spelling *grammar_find(const Grammar *grammar, int code)
{
    for (guint i = 0; i < grammar->spellings->len; i++) {
        const Spelling *spelling = &g_array_index(grammar->spellings, Spelling, i);
        if (code == FIRST_CODE + (int)i || (code && code == spelling->option->letter))
            return spelling;
    }
    return NULL;
}

static bool parse_number(const char *text, double *number, char **rest)
{
    *number = g_ascii_strtod(text, rest);
    return *rest != text && isfinite(*number) && *number >= 0;
}

bool options_parse_size(const char *text, uint64_t *size)
{
    static const char units[] = "KMGT";
    double number;
    char *rest;
    if (!parse_number(text, &number, &rest))
        return false;
    const char *unit = *rest ? strchr(units, g_ascii_toupper(*rest)) : NULL;
    if (unit) {
        number = ldexp(number, 10 * (int)(unit - units + 1));
        rest += rest[1] == 'i' ? 2 : 1;
    }
    if ((*rest && g_ascii_strcasecmp(rest, "B") != 0) || number < 1 || number > 0x1p62)
        return false;
    *size = (uint64_t)number;
    return true;
}

static void list_append(char ***list, const char *text)
{
    const guint length = *list ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, length + 2);
    (*list)[length] = g_strdup(text);
    (*list)[length + 1] = NULL;
}

/* Returns NULL, or what the option expects when `text` is not that. */
static const char *store(const Spelling *spelling, const char *text)
{
    void *value = spelling->option->value;
    char *rest;
    switch (spelling->option->kind) {
    case OPTION_FLAG:
    case OPTION_TOGGLE:
        *(bool *)value = !spelling->negated;
        return NULL;
    case OPTION_STRING:
    case OPTION_OPTIONAL:
        *(const char **)value = text;
        return NULL;
    case OPTION_LIST:
        list_append(value, text);
        return NULL;
    case OPTION_INTEGER:
        return g_ascii_string_to_signed(text, 10, G_MININT32, G_MAXINT32, value, NULL)
                   ? NULL
                   : "a whole number";
    case OPTION_COUNT:
        return g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT64, value, NULL)
                   ? NULL
                   : "a whole number above zero";
    case OPTION_SIZE:
        return options_parse_size(text, value) ? NULL : "a size such as 512K, 20M or 1G";
    case OPTION_NUMBER:
        return parse_number(text, value, &rest) && (!*rest || strcmp(rest, "%") == 0)
                   ? NULL
                   : "a number such as 2 or 0.5";
    }
    return NULL;
}

static void explain_rejection(const Grammar *grammar, int code, const char *word, GError **error)
{
    const Spelling *known = grammar_find(grammar, optopt);
    if (known)
        error_set(error, STATUS_USAGE, "--%s %s", known->option->name,
                  code == ':' ? "needs a value" : "takes no value");
    else if (optopt)
        error_set(error, STATUS_USAGE, "unknown option -%c", optopt);
    else
        error_set(error, STATUS_USAGE, "unknown option %s", word);
}

/* As in perf, `-g caller` takes the next word. A command or a recording is left alone. */
static bool is_optional_value(const char *word, bool before_command)
{
    if (before_command)
        return g_ascii_string_to_unsigned(word, 10, 0, G_MAXUINT64, NULL, NULL);
    return word[0] != '-' && !(strpbrk(word, "./") && g_file_test(word, G_FILE_TEST_EXISTS));
}

int options_parse(const Option *const *tables, int argc, char **argv, bool stop_at_operand,
                  GError **error)
{
    g_auto(Grammar) grammar = grammar_build(tables, stop_at_operand);
    const struct option *longs = &g_array_index(grammar.longs, struct option, 0);
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, grammar.letters->str, longs, NULL)) != -1;) {
        const Spelling *spelling = grammar_find(&grammar, code);
        if (!spelling) {
            explain_rejection(&grammar, code, argv[optind - 1], error);
            return -1;
        }
        const char *text = optarg ? optarg : "";
        if (spelling->option->kind == OPTION_OPTIONAL && !optarg && optind < argc &&
            is_optional_value(argv[optind], stop_at_operand))
            text = argv[optind++];
        const char *expected = store(spelling, text);
        if (expected) {
            error_set(error, STATUS_USAGE, "--%s takes %s, not '%s'", spelling->option->name,
                      expected, text);
            return -1;
        }
    }
    return optind;
}

void options_print(const Option *table, FILE *out)
{
    for (const Option *option = table; option->name; option++) {
        if (!option->help)
            continue;
        int width =
            option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "      ");
        width += fprintf(out, "--%s%s", option->kind == OPTION_TOGGLE ? "[no-]" : "", option->name);
        if (option->value_name)
            width +=
                fprintf(out, option->kind == OPTION_OPTIONAL ? "[=%s]" : " %s", option->value_name);
        if (width >= HELP_COLUMN - 1) {
            fputc('\n', out);
            width = 0;
        }
        fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", option->help);
    }
}
