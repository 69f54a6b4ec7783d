/* Recording an Android app, by the best way that its manifest and the phone allow. */
#pragma once

#include "host/capture/record.h"
#include "host/device/android_app.h"

typedef struct {
    const char *package; /* also the target's one process name */
    bool launch;
    bool simpleperf;
} AppOptions;

/* As record_device. */
bool record_app(Device *device, const AppOptions *app_options, const RecordOptions *options,
                const RunUser *user, RecordResult *result, GError **error);
