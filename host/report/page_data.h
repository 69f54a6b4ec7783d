/* The stacks and samples of a page, in the form that page/load.js reads: a JSON description, and
 * columns of variable-length numbers, which deflate far better than rows would.
 *
 * Stacks are numbered depth first, so that the callees of each follow it in one run. Samples are
 * grouped in tracks, one for each side, event and thread. Only what a sample refers to is kept. */
#pragma once

#include <jansson.h>

#include "host/profile/profile.h"

/* Adds "events", "threads", "binaries", "functions", "tracks", "stackCount" and "tickNs" to
 * `description`, and returns the columns. Two profiles are the sides of a comparison. */
GString *page_data_encode(const Profile *const *profiles, uint32_t count, json_t *description);

/* Any bytes as a JSON string that shows what they are. */
json_t *page_data_text(const char *text);
