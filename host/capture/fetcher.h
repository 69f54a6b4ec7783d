/* Pulls binaries while a recording goes on: on a thread, and through an agent, of its own. */
#pragma once

#include "host/capture/pull.h"

typedef struct Fetcher Fetcher;

/* The arguments must outlive it. */
Fetcher *fetcher_start(Device *device, const Symfs *symfs, const char *recording_id,
                       GError **error);

/* Abandons a transfer that is under way. */
void fetcher_free(Fetcher *fetcher);

/* Asks for the profile's binaries. Returns false, and asks nothing, while it is still busy. */
bool fetcher_ask(Fetcher *fetcher, const Profile *profile);

/* Why it has stopped pulling, or NULL. */
const char *fetcher_problem(Fetcher *fetcher);
