/* Decodes a recording's CoreSight trace into a sampler, as samples or as edges. */
#pragma once

#include "host/analyze/sampler.h"
#include "host/branch/itrace.h"

/* Adds the event `instructions` to the file, if it has a trace. What could not be decoded is noted
 * in the profile. */
bool tracer_run(PerfFile *file, const Itrace *itrace, Sampler *sampler, Profile *profile,
                GError **error);
