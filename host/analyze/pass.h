/* The second pass over a recording, as both the builder and the listing need it: a sampler for each
 * worker, and what the profile says of the recording as a whole. */
#pragma once

#include "host/analyze/analyze.h"
#include "host/analyze/namer.h"
#include "host/analyze/sampler.h"
#include "host/branch/itrace.h"
#include "host/perfdata/blocks.h"

struct Pass {
    PerfFile *file;
    const Machine *machine;
    Profile *profile;
    uint32_t threads;
    GPtrArray *samplers; /* at most one for each thread */
    Namer *namer;
    uint32_t *events; /* the profile's for each of the file's, after pass_add_events */

    Selection selection;
    Itrace itrace;
    Proguard *proguard;
    UnwindRows *rows;
    BlockReader *reader;
    uint32_t recorded_events;
};

Pass *pass_new(PerfFile *file, const Machine *machine, const AnalysisOptions *options,
               Profile *profile, GError **error);
void pass_free(Pass *pass);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pass, pass_free)

/* Gives a worker's sampler the next block, as a batch of that number. False if none is left. */
bool pass_sample_block(Pass *pass, uint32_t worker, uint32_t *number);

/* Gives the first sampler any hardware trace. That adds events, so it must follow the blocks. */
bool pass_decode_trace(Pass *pass, GError **error);

void pass_add_events(Pass *pass);

/* Adds to the profile's quality, once the samplers are done. */
void pass_finish(Pass *pass);
