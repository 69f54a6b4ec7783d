/* Recording an app with the phone's own simpleperf. It alone may enter a profileable app, and it
 * names Java and Kotlin frames. The recording is its file, with the names inside. */
#pragma once

#include "host/capture/record.h"

/* Fails with STATUS_USAGE, naming an option that simpleperf has no match for. */
bool simpleperf_check_options(const RecordOptions *options, GError **error);

/* Leaves properties for device_restore_settings. */
bool simpleperf_record(Device *device, const char *package, const RecordOptions *options,
                       const RunUser *user, RecordResult *result, GError **error);
