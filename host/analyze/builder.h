/* The last step of analysis: names what the samplers hit, and merges their tables into a profile.
 */
#pragma once

#include "host/analyze/proguard.h"
#include "host/analyze/sampler.h"

void builder_run(Profile *profile, const Machine *machine, const GPtrArray *samplers,
                 const Proguard *proguard, uint32_t threads);
