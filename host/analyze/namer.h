/* Gives each distinct location its names, once, and makes a profile's frames of them. */
#pragma once

#include "host/analyze/proguard.h"
#include "host/analyze/walker.h"
#include "host/profile/profile.h"

typedef struct Namer Namer;

Namer *namer_new(Profile *profile, Catalog *catalog, const Proguard *proguard);
void namer_free(Namer *namer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Namer, namer_free)

/* Returns a number for the location, the same whichever walker it came from. */
uint32_t namer_request(Namer *namer, const Location *location);

/* Looks up the requests since the last call. */
void namer_resolve(Namer *namer, uint32_t threads);

/* The profile's frames for a resolved request, outermost first. Inlining may make several. They are
 * valid until the next call. */
const uint32_t *namer_frames(Namer *namer, uint32_t index, uint32_t *count);

/* The profile's thread for a sampler's. */
uint32_t namer_thread(Namer *namer, ProfileThread thread);

/* The profile's binary for a code. */
uint32_t namer_binary(Namer *namer, uint32_t index);
