#include "host/analyze/proguard.h"

#include "host/base/textfile.h"

#define ARROW " -> "

/* By obfuscated name: "a.b" for a class, and "a.b.c" for a method. */
struct Proguard {
    GHashTable *classes;
    GHashTable *methods;
};

typedef struct {
    Proguard *proguard;
    char *class_key;
    const char *class_name;
    /* The last method line waits for the next. R8 lists what it inlined as lines with the same
     * range, and only the last of those is the method itself. */
    char *method_key, *method_name, *method_range;
} Parser;

void proguard_free(Proguard *proguard)
{
    g_hash_table_unref(proguard->classes);
    g_hash_table_unref(proguard->methods);
    g_free(proguard);
}

static void drop_method(Parser *parser)
{
    g_clear_pointer(&parser->method_key, g_free);
    g_clear_pointer(&parser->method_name, g_free);
    g_clear_pointer(&parser->method_range, g_free);
}

static void commit_method(Parser *parser)
{
    if (!parser->method_key)
        return;
    GHashTable *methods = parser->proguard->methods;
    const char *earlier = g_hash_table_lookup(methods, parser->method_key);
    g_auto(GStrv) known = g_strsplit(earlier ? earlier : "", "|", -1);
    if (!g_strv_contains((const char *const *)known, parser->method_name))
        g_hash_table_insert(methods, g_strdup(parser->method_key),
                            earlier ? g_strconcat(earlier, "|", parser->method_name, NULL)
                                    : g_strdup(parser->method_name));
    drop_method(parser);
}

/* `original` is as in "12:15:void draw(int):40:43". */
static void parse_method(Parser *parser, char *original, const char *obfuscated)
{
    char *parameters = strchr(original, '(');
    if (!parameters || !parser->class_key)
        return;
    *parameters = '\0';
    const char *space = strrchr(original, ' ');
    const char *name = space ? space + 1 : original;
    char *key = g_strconcat(parser->class_key, ".", obfuscated, NULL);
    char *range = g_strndup(original, strspn(original, "0123456789:"));
    if (*range && !g_strcmp0(range, parser->method_range) && !g_strcmp0(key, parser->method_key))
        drop_method(parser);
    commit_method(parser);
    parser->method_key = key;
    parser->method_range = range;
    parser->method_name =
        strchr(name, '.') ? g_strdup(name) : g_strconcat(parser->class_name, ".", name, NULL);
}

static void parse_line(Parser *parser, char *line)
{
    char *arrow = strstr(line, ARROW);
    if (!arrow || *line == '#')
        return;
    *arrow = '\0';
    char *obfuscated = g_strchug(arrow + strlen(ARROW));
    g_strchomp(line);
    if (!g_str_has_suffix(obfuscated, ":")) {
        parse_method(parser, line, obfuscated);
        return;
    }
    char *class_name = g_strdup(line);
    parser->class_key = g_strndup(obfuscated, strlen(obfuscated) - 1);
    parser->class_name = class_name;
    g_hash_table_replace(parser->proguard->classes, parser->class_key, class_name);
}

static bool read_map(Proguard *proguard, const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = textfile_read(path, error);
    if (!bytes) {
        g_prefix_error(error, "--proguard-mapping: ");
        return false;
    }
    Parser parser = {.proguard = proguard};
    Cursor text = textfile_cursor(bytes);
    bool has_content = false;
    for (Cursor line; textfile_next_line(&text, &line);) {
        g_autofree char *copy = g_strndup((const char *)line.at, cursor_left(&line));
        has_content |= *g_strchug(copy) != '#';
        parse_line(&parser, copy);
    }
    commit_method(&parser);
    return parser.class_key || !has_content ||
           FAIL(error, STATUS_USAGE,
                "%s lists no class; give the mapping.txt that R8 or ProGuard wrote for this build",
                path);
}

Proguard *proguard_read(char *const *paths, GError **error)
{
    g_autoptr(Proguard) proguard = g_new(Proguard, 1);
    proguard->classes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    proguard->methods = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (; paths && *paths; paths++)
        if (!read_map(proguard, *paths, error))
            return NULL;
    return g_steal_pointer(&proguard);
}

char *proguard_restore(const Proguard *proguard, const char *name)
{
    if (!g_hash_table_size(proguard->classes))
        return NULL;
    const char *end = strchrnul(name, '(');
    const char *space = memrchr(name, ' ', (size_t)(end - name));
    const char *start = space ? space + 1 : name;
    const int prefix = (int)(start - name);
    g_autofree char *key = g_strndup(start, (size_t)(end - start));
    const char *method = g_hash_table_lookup(proguard->methods, key);
    if (method)
        return g_strdup_printf("%.*s%s%s", prefix, name, method, end);
    char *dot = strrchr(key, '.');
    if (!dot)
        return NULL;
    *dot = '\0';
    const char *class_name = g_hash_table_lookup(proguard->classes, key);
    return class_name ? g_strdup_printf("%.*s%s.%s%s", prefix, name, class_name, dot + 1, end)
                      : NULL;
}
