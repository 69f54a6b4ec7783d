#include "host/capture/pmu.h"

#include <stdlib.h>

static bool read_type(Session *session, const char *pmu, uint32_t *type)
{
    g_autofree char *text = session_read_value(session, PMU_FOLDER "/%s/type", pmu);
    *type = text ? (uint32_t)strtoul(text, NULL, 10) : 0;
    return text != NULL;
}

/* A core's PMU lists its `cpus`; one outside the cores names the CPUs to open it on. */
static void read_cpus(Session *session, const char *pmu, CpuSet *cpus)
{
    g_autofree char *text = session_read_value(session, PMU_FOLDER "/%s/cpus", pmu);
    if (!text)
        text = session_read_value(session, PMU_FOLDER "/%s/cpumask", pmu);
    CpuSet listed;
    if (text && cpuset_parse(&listed, text))
        *cpus = listed;
}

void pmu_add_core_variants(Session *session, Event *event, uint32_t type, uint64_t config)
{
    /* On ARM, opening an event on a CPU finds that CPU's PMU. Intel's hybrid chips need its type.
     */
    static const char *const hybrid_pmus[] = {"cpu_core", "cpu_atom", "cpu_lowpower"};
    uint32_t pmu_type;
    for (size_t i = 0;
         i < G_N_ELEMENTS(hybrid_pmus) && read_type(session, hybrid_pmus[i], &pmu_type); i++) {
        EventVariant *variant =
            type == PERF_TYPE_RAW
                ? event_add_variant(event, pmu_type, config)
                : event_add_variant(event, type, config | (uint64_t)pmu_type << 32);
        read_cpus(session, hybrid_pmus[i], &variant->cpus);
    }
    if (!event->variants->len)
        event_add_variant(event, type, config);
}

bool pmu_cores_differ(Session *session)
{
    g_auto(GStrv) pmus = session_list_folder(session, PMU_FOLDER);
    unsigned cores = 0;
    for (char **pmu = pmus; *pmu; pmu++) {
        g_autofree char *cpus = session_read_value(session, PMU_FOLDER "/%s/cpus", *pmu);
        cores += cpus != NULL;
    }
    return cores > 1;
}

/* A format reads "config1:0-7,32-35": the value's bits go to those places, lowest first. */
static bool place_bits(EventVariant *variant, const char *format, uint64_t value)
{
    static const char *const fields[] = {"config:", "config1:", "config2:"};
    for (size_t field = 0; field < G_N_ELEMENTS(fields); field++) {
        CpuSet bits; /* written the same way */
        if (!g_str_has_prefix(format, fields[field]) ||
            !cpuset_parse(&bits, format + strlen(fields[field])))
            continue;
        for (int bit = 0; bit < 64; bit++) {
            if (!cpuset_has(&bits, bit))
                continue;
            variant->config[field] = (variant->config[field] & ~(1ULL << bit)) | (value & 1) << bit;
            value >>= 1;
        }
        return !value;
    }
    return false;
}

typedef struct {
    Session *session;
    Event *event;
    EventVariant *variant;
    const char *pmu;
} Target;

static bool apply_term(const Target *target, const char *key, const char *text, GError **error)
{
    Event *event = target->event;
    if (text && strcmp(key, "name") == 0) {
        g_free(event->name);
        event->name = g_strdup(text);
        return true;
    }
    char *end = NULL;
    const uint64_t value = text ? g_ascii_strtoull(text, &end, 0) : 1;
    if (text && (end == text || *end))
        return FAIL(error, STATUS_USAGE, "%s takes a number, not '%s'", key, text);
    if (strcmp(key, "period") == 0 || strcmp(key, "freq") == 0) {
        event->attr.freq = key[0] == 'f';
        event->attr.sample_period = value;
        return true;
    }
    g_autofree char *format =
        g_regex_match_simple("^config[12]?$", key, G_REGEX_RAW, 0)
            ? g_strconcat(key, ":0-63", NULL)
            : session_read_value(target->session, PMU_FOLDER "/%s/format/%s", target->pmu, key);
    if (!format)
        return FAIL(error, STATUS_REFUSED,
                    "the PMU %s has no event or term '%s'; see 'devprof list'", target->pmu, key);
    return place_bits(target->variant, format, value) ||
           FAIL(error, STATUS_USAGE, "%s=%s does not fit in %s", key, text ? text : "1", format);
}

static bool apply_terms(const Target *target, const char *terms, GError **error)
{
    g_auto(GStrv) list = g_strsplit(terms, ",", -1);
    for (char **term = list; *term; term++) {
        g_auto(GStrv) pair = g_strsplit(g_strstrip(*term), "=", 2);
        if (pair[0] && !apply_term(target, pair[0], pair[1], error))
            return false;
    }
    return true;
}

/* Replaces each event name among the terms by the terms that it stands for. */
static char *expand_names(Session *session, const char *pmu, const char *terms)
{
    g_auto(GStrv) list = g_strsplit(terms, ",", -1);
    for (char **term = list; *term; term++) {
        char *meaning = strchr(*term, '=') ? NULL
                                           : session_read_value(session, PMU_FOLDER "/%s/events/%s",
                                                                pmu, g_strstrip(*term));
        if (meaning) {
            g_free(*term);
            *term = meaning;
        }
    }
    return g_strjoinv(",", list);
}

bool pmu_add_variant(Session *session, Event *event, const char *pmu, const char *terms,
                     GError **error)
{
    uint32_t type;
    if (!read_type(session, pmu, &type))
        return FAIL(error, STATUS_REFUSED, "the device has no PMU called '%s'; see 'devprof list'",
                    pmu);
    const Target target = {session, event, event_add_variant(event, type, 0), pmu};
    read_cpus(session, pmu, &target.variant->cpus);
    g_autofree char *expanded = expand_names(session, pmu, terms);
    return apply_terms(&target, expanded, error);
}

bool pmu_add_named_variants(Session *session, Event *event, const char *name, GError **error)
{
    g_auto(GStrv) pmus = session_list_folder(session, PMU_FOLDER);
    for (char **pmu = pmus; *pmu; pmu++) {
        g_autofree char *terms =
            session_read_value(session, PMU_FOLDER "/%s/events/%s", *pmu, name);
        if (terms && !pmu_add_variant(session, event, *pmu, terms, error))
            return false;
    }
    return true;
}
