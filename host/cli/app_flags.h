/* The flags that make an Android app the target of a recording. */
#pragma once

#include "host/capture/app.h"
#include "host/cli/run_flags.h"

FlagTable app_flags(AppOptions *app);

/* Call before target_flags_apply, which then finds the app among the processes. */
bool app_flags_apply(const AppOptions *app, const Invocation *invocation, const RunTarget *target,
                     TargetFlags *flags, GError **error);
