/* What is particular to Android in opening perf events. Since Android 11, SELinux decides. Before,
 * kernel.perf_event_paranoid did, which the shell user can lower only through a property. */
#pragma once

#include "host/device/device.h"
#include "proto/android.h"

/* Whether android_allow_events would change something. */
bool android_is_hardened(Session *session);

/* Lifts security.perf_harden, and the limit on locked memory, where they are in the way, until
 * device_restore_settings. A refusal is a notice: opening the events then says what is missing. */
void android_allow_events(Device *device);

/* simpleperf changes properties and leaves them changed. After this, they come back as well. */
bool android_guard_properties(Device *device, GError **error);

/* Why a user other than root was refused an event, and the remedy; for g_free. */
char *android_explain_denial(Session *session, bool needs_root);
