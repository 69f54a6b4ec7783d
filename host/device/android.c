#include "host/device/android.h"

#include <stdlib.h>

#define PERF_HARDEN "security.perf_harden"
#define PARANOID "/proc/sys/kernel/perf_event_paranoid"
/* For each CPU: the largest ring, the tracker's, and their headers. The same for every job, so that
 * jobs can overlap. */
#define MLOCK_KB "33792"

/* See agent/property.h. init knows the debug properties since Android 10. */
#define LIFTED "0, " PARANOID "=1"
#define LIFTED_WITH_MEMORY                                                                         \
    LIFTED ", debug.perf_event_mlock_kb=" MLOCK_KB                                                 \
           ", /proc/sys/kernel/perf_event_mlock_kb=" MLOCK_KB

static long paranoid_level(Session *session)
{
    enum {
        ANDROIDS_DEFAULT = 3
    };
    g_autofree char *level = session_read_value(session, PARANOID);
    return level ? strtol(level, NULL, 10) : ANDROIDS_DEFAULT;
}

/* At 1, the rings still need memory, and another job may be about to put the level back. */
bool android_is_hardened(Session *session)
{
    const AgentInfo *info = session_info(session);
    return info->android_api && info->numbers.uid == ANDROID_SHELL_UID &&
           paranoid_level(session) >= 1;
}

void android_allow_events(Device *device)
{
    if (!android_is_hardened(device->session))
        return;
    const char *state =
        device_info(device)->android_api >= ANDROID_10_API ? LIFTED_WITH_MEMORY : LIFTED;
    g_autoptr(GError) refusal = NULL;
    if (!device_hold_setting(device, PERF_HARDEN, state, &refusal))
        console_notice(device->console, "%s", refusal->message);
}

bool android_guard_properties(Device *device, GError **error)
{
    return device_hold_setting(device, PERF_HARDEN, "", error) &&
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
            "kernel.perf_event_paranoid is %ld; run 'adb shell setprop " PERF_HARDEN
            " 0', or use --root",
            level);
    return g_strdup("Android's SELinux policy lets this user record only its own processes; use "
                    "--app PKG for an app, or --root on a userdebug or rooted phone");
}
