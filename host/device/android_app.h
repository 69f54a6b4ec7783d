/* An installed Android app: what its manifest lets a profiler do, and how to get inside it. */
#pragma once

#include "host/device/device.h"

typedef enum {
    APP_DEBUGGABLE,  /* any program may run as the app, through run-as */
    APP_PROFILEABLE, /* only the phone's simpleperf may */
    APP_RELEASE,     /* only root may record it */
    APP_UNDECIDED,   /* one of the last two: before Android 12, only trying tells */
} AppKind;

typedef struct {
    const char *package;
    unsigned user; /* Android's, in the foreground */
    AppKind kind;
    char *activity; /* that the launcher starts; set by android_app_stop */
} AndroidApp;

void android_app_clear(AndroidApp *app);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AndroidApp, android_app_clear)

/* Such a name is also safe in a shell line, which the calls below rely on. */
bool android_is_package_name(const char *text);

/* Fails with STATUS_REFUSED if the device is not Android, or lacks the app. */
bool android_app_find(Device *device, const char *package, AndroidApp *app, GError **error);

/* Ends the app's processes, but only if android_app_launch can start it again. */
bool android_app_stop(Link *link, AndroidApp *app, GError **error);
bool android_app_launch(Link *link, const AndroidApp *app, GError **error);

/* A second agent, running as a debuggable app from a copy that goes when it ends. */
Session *android_app_start_agent(Device *device, const AndroidApp *app, GError **error);
