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

/* Looks up all the requests. */
void namer_resolve(Namer *namer, uint32_t threads);

/* The profile's stack in which `caller` calls a request. Inlining may add several frames. */
uint32_t namer_push(Namer *namer, uint32_t caller, uint32_t index);

/* After that call: the frame that it added, if it was only one. */
bool namer_sole_frame(const Namer *namer, uint32_t index, uint32_t *frame);

/* The profile's binary for a code. */
uint32_t namer_binary(Namer *namer, uint32_t index);
