/* The perf records that devprof makes itself. All our events share the sample fields below, so
 * every record that is not a sample ends in the same trailer. */
#pragma once

#include <linux/perf_event.h>

#include "proto/buffer.h"
#include "proto/identity.h"

#define RECORDS_SAMPLE_TYPE                                                                        \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |                \
     PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)

enum {
    RECORDS_FIRST_ID = 1,             /* mapping and process records belong to the first event */
    RECORDS_EVERY_THREAD = INT32_MAX, /* when this "thread" is switched in, sampling paused */
    RECORD_MAX_SIZE = UINT16_MAX,
};

typedef struct {
    uint32_t pid, tid;
    uint64_t time; /* zero: true from the start */
    uint32_t cpu, unused;
    uint64_t id;
} RecordTrailer;

/* How every sample starts. */
typedef struct {
    struct perf_event_header header;
    uint64_t id;
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t time;
    uint32_t cpu, unused;
    uint64_t period;
} SampleHead;

typedef struct {
    uint16_t misc;
    uint64_t start, length, pgoff;
    Identity identity;
    uint32_t prot, flags;
    const char *path;
} RecordMapping;

void records_put_mapping(Buffer *out, const RecordMapping *mapping, const RecordTrailer *trailer);
void records_put_comm(Buffer *out, const char *name, bool is_exec, const RecordTrailer *trailer);

void records_put_switch_in(Buffer *out, const RecordTrailer *trailer);

/* `type` is PERF_RECORD_LOST or PERF_RECORD_LOST_SAMPLES. */
void records_put_loss(Buffer *out, uint32_t type, uint64_t count, const RecordTrailer *trailer);

/* How many samples a record says were lost: zero for other types. */
uint64_t records_loss(Cursor record);

/* The trailer of a whole record that is not a sample. */
RecordTrailer records_trailer(Cursor record);
