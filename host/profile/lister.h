/* A lister turns samples into text while a recording is still being read. It labels threads and
 * addresses as they turn up, and then gets samples that hold only its labels. */
#pragma once

#include "host/profile/profile.h"

typedef struct ListedFrame {
    const void *label;
    const struct ListedFrame *caller; /* NULL for the outermost */
} ListedFrame;

typedef struct {
    uint64_t time; /* nanoseconds */
    uint64_t weight;
    uint64_t ip;
    const char *fields; /* of a tracepoint, or see branch_lists; may be NULL */
    const void *thread; /* a label */
    const ListedFrame *leaf;
    uint32_t event;
    int32_t cpu; /* -1 if unknown */
} ListedSample;

typedef struct {
    /* These two are called one at a time. An address has several frames, outermost first, where
     * code is inlined. */
    const void *(*label_thread)(void *context, uint32_t thread);
    const void *(*label_address)(void *context, const uint32_t *frames, uint32_t count);
    /* Called on several threads at once, while the profile grows. */
    void (*append)(const void *context, const ListedSample *const *samples, size_t count,
                   GString *out);
    void *context;
} Lister;
