#include "host/capture/conditions.h"

#define CPUFREQ_FOLDER "/sys/devices/system/cpu/cpufreq"
#define THERMAL_FOLDER "/sys/class/thermal"

static bool set_policy_governor(Device *device, const char *policy, const char *governor,
                                GError **error)
{
    g_autofree char *available = session_read_value(
        device->session, CPUFREQ_FOLDER "/%s/scaling_available_governors", policy);
    g_auto(GStrv) names = g_strsplit(available ? available : governor, " ", -1);
    if (!g_strv_contains((const char *const *)names, governor))
        return FAIL(error, STATUS_REFUSED, "the device has no governor '%s'; choose one of: %s",
                    governor, available);
    g_autofree char *setting = g_strdup_printf(CPUFREQ_FOLDER "/%s/scaling_governor", policy);
    g_autoptr(GError) cause = NULL;
    return device_hold_setting(device, setting, governor, &cause) ||
           FAIL(error, error_status(cause), "%s%s", cause->message,
                device_info(device)->numbers.uid ? "; use --root" : "");
}

bool conditions_set_governor(Device *device, const char *governor, GError **error)
{
    g_auto(GStrv) entries = session_list_folder(device->session, CPUFREQ_FOLDER);
    bool any = false;
    for (char **policy = entries; *policy; policy++) {
        /* A policy whose CPUs are all off line cannot be read or set. */
        g_autofree char *current =
            session_read_value(device->session, CPUFREQ_FOLDER "/%s/scaling_governor", *policy);
        if (current && !set_policy_governor(device, *policy, governor, error))
            return false;
        any |= current != NULL;
    }
    return any || FAIL(error, STATUS_REFUSED,
                       "the device has no CPU frequency scaling; leave out --governor");
}

static void describe_frequencies(Session *session, GString *out)
{
    g_auto(GStrv) entries = session_list_folder(session, CPUFREQ_FOLDER);
    for (char **policy = entries; *policy; policy++) {
        g_autofree char *khz =
            session_read_value(session, CPUFREQ_FOLDER "/%s/scaling_cur_freq", *policy);
        if (!khz)
            continue;
        g_autofree char *governor =
            session_read_value(session, CPUFREQ_FOLDER "/%s/scaling_governor", *policy);
        g_string_append_printf(out, "%s%s %.0f MHz (%s)", out->len ? ", " : "", *policy,
                               g_ascii_strtod(khz, NULL) / 1000, governor ? governor : "unknown");
    }
}

/* Phones have a hundred zones, some of which measure current or charge. Those of the CPU count;
 * where none says that it is one, the first stands in. */
static void describe_temperature(Session *session, GString *out)
{
    g_auto(GStrv) entries = session_list_folder(session, THERMAL_FOLDER);
    double hottest = -G_MAXDOUBLE;
    for (char **zone = entries; *zone; zone++) {
        g_autofree char *type = g_str_has_prefix(*zone, "thermal_zone")
                                    ? session_read_value(session, THERMAL_FOLDER "/%s/type", *zone)
                                    : NULL;
        const bool is_cpus = type && g_regex_match_simple("cpu|pkg|core|big|mid|little|soc.thermal",
                                                          type, G_REGEX_CASELESS | G_REGEX_RAW, 0);
        g_autofree char *reading =
            is_cpus || (type && !out->len)
                ? session_read_value(session, THERMAL_FOLDER "/%s/temp", *zone)
                : NULL;
        const double degrees = reading ? g_ascii_strtod(reading, NULL) / 1000 : -G_MAXDOUBLE;
        if (degrees <= hottest)
            continue;
        g_string_printf(out, "%.1f C (%s)", degrees, type);
        if (is_cpus)
            hottest = degrees;
    }
}

void conditions_describe(Session *session, const char *moment, GPtrArray *facts)
{
    g_autoptr(GString) frequencies = g_string_new(NULL);
    g_autoptr(GString) temperature = g_string_new(NULL);
    describe_frequencies(session, frequencies);
    describe_temperature(session, temperature);
    if (frequencies->len)
        g_ptr_array_add(facts,
                        g_strdup_printf("CPU frequency at %s: %s", moment, frequencies->str));
    if (temperature->len)
        g_ptr_array_add(facts, g_strdup_printf("Temperature at %s: %s", moment, temperature->str));
}
