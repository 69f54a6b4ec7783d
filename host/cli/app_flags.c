#include "host/cli/app_flags.h"

FlagTable app_flags(AppOptions *app)
{
    return (FlagTable){{
        {"app", 0, OPTION_STRING, &app->package, "PKG", "an Android app, with all its processes"},
        {"launch", 0, OPTION_FLAG, &app->launch, NULL, "restart the app, and record its start-up"},
        {"simpleperf", 0, OPTION_FLAG, &app->simpleperf, NULL,
         "use the phone's simpleperf, for Java and Kotlin frames"},
    }};
}

bool app_flags_apply(const AppOptions *app, const Invocation *invocation, const RunTarget *target,
                     TargetFlags *flags, GError **error)
{
    if (!app->package)
        return (!app->launch && !app->simpleperf) ||
               FAIL(error, STATUS_USAGE, "--launch and --simpleperf need --app PKG");
    if (!android_is_package_name(app->package))
        return FAIL(error, STATUS_USAGE,
                    "--app takes a package name such as com.example.app, not '%s'", app->package);
    if (flags->processes || flags->threads || target->all_processes || invocation->operands[0])
        return FAIL(error, STATUS_USAGE,
                    "--app is the whole target; leave out -p, -t, -a and any command");
    flags->processes = g_strdupv((char *[]){(char *)app->package, NULL});
    return true;
}
