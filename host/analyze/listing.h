/* Writes every sample in order of time, while the recording is read. A sample is kept only until no
 * later block can hold an earlier one, so memory follows how far the file is out of order. */
#pragma once

#include <stdio.h>

#include "host/analyze/analyze.h"
#include "host/profile/filter.h"
#include "host/profile/lister.h"

typedef struct Listing Listing;

/* Takes the paths of one or more recordings, and reads all but the samples of the last. `profile`,
 * whose detail is_listed, then has its events, times and facts. */
Listing *listing_open(const GPtrArray *recordings, const SymbolPaths *paths,
                      const AnalysisOptions *options, const ProfileFilter *filter, Profile *profile,
                      Lister lister, GError **error);
void listing_free(Listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_free)

/* Completes the profile's quality, and counts what was listed in its events. Stops at the first
 * write that fails, and leaves its cause in errno. */
void listing_write(Listing *listing, FILE *out);
