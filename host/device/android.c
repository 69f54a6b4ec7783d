#include "host/device/android.h"

static long paranoid_level(Session *session)
{
    g_autofree char *level = session_read_value(session, PERF_EVENT_PARANOID);
    return android_paranoid_level(level);
}

static const char *needed_state(Session *session)
{
    const AgentInfo *info = session_info(session);
    return info->android_api
               ? android_lifted_state(info->android_api, info->numbers.uid, paranoid_level(session))
               : NULL;
}

bool android_is_hardened(Session *session)
{
    return needed_state(session) != NULL;
}

void android_allow_events(Device *device)
{
    const char *state = needed_state(device->session);
    g_autoptr(GError) refusal = NULL;
    if (state && !device_hold_setting(device, ANDROID_PERF_HARDEN, state, &refusal))
        console_notice(device->console, "%s", refusal->message);
}

bool android_guard_properties(Device *device, GError **error)
{
    return device_hold_setting(device, ANDROID_PERF_HARDEN, "", error) &&
           (device_info(device)->numbers.uid != 0 ||
            device_hold_setting(device, "security.lower_kptr_restrict", "", error));
}

char *android_explain_denial(Session *session, bool needs_root)
{
    if (needs_root)
        return g_strdup("Android lets only root record the whole system or tracepoints; use --root "
                        "on a userdebug or rooted phone, or record one app with --app PKG");
    const long level = paranoid_level(session);
    if (level > 2)
        return g_strdup_printf(
            "kernel.perf_event_paranoid is %ld; run 'adb shell setprop " ANDROID_PERF_HARDEN
            " 0', or use --root",
            level);
    return g_strdup("Android's SELinux policy lets this user record only its own processes; use "
                    "--app PKG for an app, or --root on a userdebug or rooted phone");
}
