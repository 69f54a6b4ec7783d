/* One thread's latest samples, as they came. No stack is looked up: each only shares the outer
 * frames that it has in common with the one before. */
#pragma once

#include "host/analyze/walker.h"
#include "host/profile/lister.h"

typedef struct {
    Location location;
    uint32_t caller; /* an index plus one, or zero */
} RawFrame;

typedef struct {
    ListedSample sample; /* without its thread and leaf */
    uint32_t thread;     /* the sampler's */
    uint32_t leaf;
} RawSample;

typedef struct {
    RawSample *samples;
    RawFrame *frames;
    size_t sample_count, frame_count;
    size_t sample_capacity, frame_capacity;
    GStringChunk *fields; /* may be NULL */

    /* The last stack, outermost first. */
    uint32_t depth;
    Location locations[WALKER_MAX_DEPTH];
    uint32_t numbers[WALKER_MAX_DEPTH]; /* each frame's index plus one */
} SampleList;

void sample_list_free(SampleList *list);

/* `frames` are leaf first, and there is at least one. The sample's fields are copied. */
void sample_list_add(SampleList *list, const ListedSample *sample, uint32_t thread,
                     const Location *frames, uint32_t depth);

/* Empties the list. Returns what holds the samples' fields, which may be NULL. */
GStringChunk *sample_list_reset(SampleList *list);
