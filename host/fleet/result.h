/* How a job went on one device. The result is a JSON object, kept in that device's folder:
 *
 *     {"status": 5, "message": "...", "runs": [what `record --json` prints, ...]}
 */
#pragma once

#include <jansson.h>

#include "host/base/error.h"

/* `failure` is NULL for success, and `runs` may be NULL for none. */
json_t *result_new(const GError *failure, json_t *runs);

Status result_status(const json_t *result);
const char *result_message(const json_t *result);

/* folder_prepare, and a result that stands if the job is killed. */
bool result_begin(const char *folder, GError **error);

bool result_write(const char *folder, const json_t *result, GError **error);

/* NULL if the folder has none. */
json_t *result_read(const char *folder);

/* Fails with STATUS_PARTIAL if the job that filled `folder` failed. A run that crashed or was
 * stopped did less work, and would pass for a faster one. */
bool result_check(const char *folder, GError **error);
