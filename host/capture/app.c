#include "host/capture/app.h"

#include "host/capture/app_simpleperf.h"
#include "host/device/android.h"

typedef struct {
    Link *link;
    const AndroidApp *app;
    GError *error;
} Launcher;

static bool launch(void *context)
{
    Launcher *launcher = context;
    return !launcher->error && android_app_launch(launcher->link, launcher->app, &launcher->error);
}

static bool refuse_release(const Device *device, const AndroidApp *app, GError **error)
{
    return FAIL(error, STATUS_REFUSED,
                "%s is a release build that allows no profiling. %s in its AndroidManifest.xml and "
                "install it again, or use --root on a userdebug or rooted phone",
                app->package,
                device_info(device)->android_api >= ANDROID_10_API
                    ? "Add <profileable android:shell=\"true\"/> inside <application>"
                    : "Set android:debuggable=\"true\" on <application>");
}

/* The shell's agent stays, since only it may change properties and put them back. */
static bool record_inside(Device *device, const AndroidApp *app, const RecordOptions *options,
                          const RunUser *user, RecordResult *result, GError **error)
{
    android_allow_events(device);
    g_autoptr(Session) session = android_app_start_agent(device, app, error);
    if (!session)
        return false;
    Device inside = {.link = device->link,
                     .session = session,
                     .console = device->console,
                     .revival_failed = true};
    return record_device(&inside, options, user, result, error);
}

static void explain(const Device *device, const AndroidApp *app, const RecordResult *result,
                    const GError *cause, GError **error)
{
    if (error_status(cause) == STATUS_REFUSED && result->run.target_absent && app->activity)
        error_set(error, STATUS_REFUSED, "%s did not start; 'adb logcat' may say why",
                  app->package);
    else if (error_status(cause) == STATUS_REFUSED && result->run.target_absent)
        error_set(error, STATUS_REFUSED, "%s is not running; start it, or add --launch",
                  app->package);
    else if (app->kind == APP_UNDECIDED && strstr(cause->message, "nor profileable"))
        refuse_release(device, app, error);
    else
        g_propagate_error(error, g_error_copy(cause));
}

bool record_app(Device *device, const AppOptions *app_options, const RecordOptions *options,
                const RunUser *user, RecordResult *result, GError **error)
{
    g_auto(AndroidApp) app = {0};
    if (!android_app_find(device, app_options->package, &app, error))
        return false;
    const bool is_root = device_info(device)->numbers.uid == 0;
    if (app.kind == APP_RELEASE && !is_root)
        return refuse_release(device, &app, error);
    const bool by_simpleperf = app_options->simpleperf || (!is_root && app.kind != APP_DEBUGGABLE);
    if ((by_simpleperf && !simpleperf_check_options(options, error)) ||
        (app_options->launch && !android_app_stop(device->link, &app, error)))
        return false;

    Launcher launcher = {device->link, &app, NULL};
    RecordOptions own = *options;
    own.target.launch = app_options->launch ? launch : NULL;
    own.target.launch_context = &launcher;
    g_autoptr(GError) cause = NULL;
    if (by_simpleperf)
        simpleperf_record(device, app.package, &own, user, result, &cause);
    else if (is_root)
        record_device(device, &own, user, result, &cause);
    else
        record_inside(device, &app, &own, user, result, &cause);
    g_autoptr(GError) launch_error = launcher.error;
    const GError *reason = cause && launch_error ? launch_error : cause;
    if (!device_restore_settings(device, error)) {
        if (reason)
            console_notice(user->console, "%s", reason->message);
        return false;
    }
    if (reason && reason == launch_error)
        g_propagate_error(error, g_steal_pointer(&launch_error));
    else if (reason)
        explain(device, &app, result, reason, error);
    return !reason;
}
