/* Turns what a pass's samplers have listed into samples for a Lister, and counts how many of them
 * have a name. */
#pragma once

#include "host/analyze/pass.h"
#include "host/profile/filter.h"
#include "host/profile/lister.h"

typedef struct Labeller Labeller;
typedef struct LabelledBatch LabelledBatch;

typedef struct {
    ListedSample sample;
    LabelledBatch *batch;
} LabelledSample;

struct LabelledBatch {
    ListedFrame *frames;
    GStringChunk *fields; /* may be NULL */
    size_t size;          /* in memory, about */
    size_t count;
    LabelledSample samples[];
};

Labeller *labeller_new(Pass *pass, const ProfileFilter *filter, const Lister *lister);

/* Also adds its counts to the profile's quality. */
void labeller_free(Labeller *labeller);

/* Empties the worker's list. Leaves out the samples whose thread or leaf does not pass the filter.
 */
LabelledBatch *labeller_take_batch(Labeller *labeller, uint32_t worker);

void labelled_batch_free(void *data);
