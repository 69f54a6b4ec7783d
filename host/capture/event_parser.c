#include "host/capture/event_parser.h"

#include "host/capture/coresight.h"
#include "host/capture/pmu.h"
#include "host/capture/tracepoint.h"

#define MODIFIER_LETTERS "ukhpGHD"

static const char *standard_name(const char *name)
{
    static const char *const aliases[][2] = {{"cpu-cycles", "cycles"},
                                             {"branch-instructions", "branches"},
                                             {"faults", "page-faults"},
                                             {"cs", "context-switches"},
                                             {"migrations", "cpu-migrations"}};
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
        if (strcmp(name, aliases[i][0]) == 0)
            return aliases[i][1];
    return name;
}

static bool resolve_generic(Session *session, Event *event, const char *name)
{
    g_autoptr(GArray) known = generic_events();
    for (guint i = 0; i < known->len; i++) {
        const GenericEvent *generic = &g_array_index(known, GenericEvent, i);
        if (g_ascii_strcasecmp(generic->name, standard_name(name)) != 0)
            continue;
        if (generic->type == PERF_TYPE_SOFTWARE)
            event_add_variant(event, generic->type, generic->config);
        else
            pmu_add_core_variants(session, event, generic->type, generic->config);
        return true;
    }
    return false;
}

static bool resolve(Session *session, Event *event, const char *name, GError **error)
{
    if (coresight_is_named(name))
        return coresight_resolve(session, event, name, error);
    g_auto(GStrv) parts = g_strsplit(name, "/", -1);
    if (g_strv_length(parts) == 3 && *parts[0])
        return pmu_add_variant(session, event, parts[0], parts[1], error);
    if (g_strv_length(parts) != 1)
        return FAIL(error, STATUS_USAGE, "cannot read the event '%s'; write NAME or PMU/TERMS/",
                    name);
    if (strchr(name, ':'))
        return tracepoint_resolve(session, event, name, error);
    if (resolve_generic(session, event, name))
        return true;
    if (g_regex_match_simple("^r(0x)?[0-9a-fA-F]{1,16}$", name, 0, 0))
        pmu_add_core_variants(session, event, PERF_TYPE_RAW, g_ascii_strtoull(name + 1, NULL, 16));
    else if (!pmu_add_named_variants(session, event, name, error))
        return false;
    return event->variants->len ||
           FAIL(error, STATUS_REFUSED, "the device has no event called '%s'; see 'devprof list'",
                name);
}

static void apply_modifiers(Event *event, const char *letters)
{
    struct perf_event_attr *attr = &event->attr;
    event->has_levels = strpbrk(letters, "ukh") != NULL;
    attr->exclude_user = event->has_levels && !strchr(letters, 'u');
    attr->exclude_kernel = event->has_levels && !strchr(letters, 'k');
    attr->exclude_hv = event->has_levels && !strchr(letters, 'h');
    attr->exclude_host = strchr(letters, 'G') && !strchr(letters, 'H');
    attr->exclude_guest = strchr(letters, 'H') && !strchr(letters, 'G');
    attr->pinned = strchr(letters, 'D') && !event->joins_group;
    for (const char *letter = letters; *letter; letter++)
        if (*letter == 'p' && attr->precise_ip < 3)
            attr->precise_ip++;
}

static bool is_modifiers(const char *text)
{
    return text[strspn(text, MODIFIER_LETTERS)] == '\0';
}

typedef struct {
    Session *session;
    GPtrArray *events;
    bool in_group;
    guint group_start;
    const char *group_modifiers;
} Parser;

static bool add_event(const Parser *parser, const char *name, const char *own_modifiers,
                      GError **error)
{
    g_autofree char *modifiers = g_strconcat(own_modifiers, parser->group_modifiers, NULL);
    g_autofree char *shown =
        g_strconcat(name, *modifiers && !g_str_has_suffix(name, "/") ? ":" : "", modifiers, NULL);
    g_autoptr(Event) event = event_new(shown);
    event->joins_group = parser->in_group && parser->events->len > parser->group_start;
    apply_modifiers(event, modifiers);
    if (!resolve(parser->session, event, name, error))
        return false;
    g_ptr_array_add(parser->events, g_steal_pointer(&event));
    return true;
}

static bool add_tracepoints(const Parser *parser, const char *pattern, const char *modifiers,
                            GError **error)
{
    g_auto(GStrv) names = tracepoint_names(parser->session, pattern, error);
    if (!names)
        return false;
    for (char **name = names; *name; name++)
        if (!add_event(parser, *name, modifiers, error))
            return false;
    return *names || FAIL(error, STATUS_REFUSED,
                          "the device has no tracepoint '%s'; see 'devprof list'", pattern);
}

static bool parse_event(const Parser *parser, const char *text, GError **error)
{
    const char *slash = strrchr(text, '/');
    const char *colon = strrchr(slash ? slash : text, ':');
    const char *separator = colon ? colon : slash;
    const bool has_modifiers = separator && is_modifiers(separator + 1);
    if (slash && !has_modifiers)
        return FAIL(error, STATUS_USAGE,
                    "cannot read the event '%s'; write PMU/TERMS/ and then "
                    "any of the modifiers " MODIFIER_LETTERS,
                    text);
    const char *end = !has_modifiers ? strchr(text, '\0') : slash ? slash + 1 : colon;
    g_autofree char *name = g_strndup(text, (gsize)(end - text));
    const char *modifiers = has_modifiers ? separator + 1 : "";
    return !slash && strchr(name, ':') ? add_tracepoints(parser, name, modifiers, error)
                                       : add_event(parser, name, modifiers, error);
}

/* Splits at the commas that are not between braces or slashes. */
static char **split_list(const char *text)
{
    g_autoptr(GStrvBuilder) items = g_strv_builder_new();
    bool in_braces = false;
    bool in_slashes = false;
    for (const char *start = text, *at = text;; at++) {
        in_braces = *at == '{' || (in_braces && *at != '}');
        in_slashes ^= *at == '/';
        if (*at && (*at != ',' || in_braces || in_slashes))
            continue;
        g_autofree char *item = g_strndup(start, (gsize)(at - start));
        g_strv_builder_add(items, g_strstrip(item));
        start = at + 1;
        if (!*at)
            return g_strv_builder_end(items);
    }
}

static bool parse_group(Parser parser, const char *text, GError **error)
{
    const char *close = strchr(text, '}');
    if (!close || (close[1] && (close[1] != ':' || !is_modifiers(close + 2))))
        return FAIL(error, STATUS_USAGE, "cannot read the group '%s'; write {a,b} or {a,b}:u",
                    text);
    parser.in_group = true;
    parser.group_start = parser.events->len;
    parser.group_modifiers = close[1] ? close + 2 : "";
    g_autofree char *inside = g_strndup(text + 1, (gsize)(close - text - 1));
    g_auto(GStrv) members = split_list(inside);
    for (char **member = members; *member; member++)
        if (!parse_event(&parser, *member, error))
            return false;
    return true;
}

bool events_parse(Session *session, const char *text, GPtrArray *events, GError **error)
{
    const Parser parser = {.session = session, .events = events, .group_modifiers = ""};
    g_auto(GStrv) items = split_list(text);
    for (char **item = items; *item; item++)
        if (!(**item == '{' ? parse_group(parser, *item, error)
                            : parse_event(&parser, *item, error)))
            return false;
    return true;
}
