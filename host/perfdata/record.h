/* Single records: their framing, and the fields of those that analysis reads. What is parsed points
 * into the record, and may be unaligned. */
#pragma once

#include "host/perfdata/file.h"

typedef struct {
    uint32_t type;
    uint16_t misc;
    Cursor body;       /* what follows the header */
    Cursor payload;    /* of AUXTRACE and TRACING_DATA; valid as long as the file is open */
    uint64_t position; /* rises through the file, and is the same in every pass */
} PerfRecord;

/* How far back the chain of a sample that was made from a trace goes. */
typedef enum {
    TRACED_CHAIN_NONE,
    TRACED_CHAIN_WHOLE,
    TRACED_CHAIN_AFTER_GAP,
    TRACED_CHAIN_CUT,
} TracedChain;

/* Fields that the event does not record are zero, but for pid, tid and cpu, which are then -1. */
typedef struct {
    uint32_t event; /* an index into the file's events */
    uint32_t mode;  /* PERF_RECORD_MISC_KERNEL, _USER and so on */
    int32_t pid, tid, cpu;
    uint64_t ip, time, address, id, period;
    Cursor counters; /* see perf_sample_next_counter */
    Cursor chain;    /* u64 addresses and PERF_CONTEXT markers, leaf first */
    Cursor raw;
    Cursor branches; /* struct perf_branch_entry, newest first */
    uint64_t register_abi;
    Cursor registers;
    Cursor stack; /* the valid part of the dump */
    TracedChain traced_chain;
} PerfSample;

/* The sample_id that ends the kernel's other records. */
typedef struct {
    int32_t pid, tid, cpu;
    bool has_time;
    uint64_t time;
} PerfTrailer;

typedef struct {
    int32_t pid, tid;
    uint64_t start, length, pgoff;
    uint32_t protection; /* PROT_*; guessed for the older kind of record */
    Identity identity;
    uint64_t inode, inode_generation; /* zero where there is an identity */
    const char *path;
} PerfMmap;

/* Takes a record off the front of `records`. If none is whole, takes nothing and returns false. */
bool perf_record_take(Cursor *records, PerfRecord *record);

/* NULL for a type that we do not know. */
const char *perf_record_name(uint32_t type);

/* Only as far as `period`, which is cheaper. */
bool perf_sample_parse_head(const PerfFile *file, const PerfRecord *record, PerfSample *sample);
bool perf_sample_parse(const PerfFile *file, const PerfRecord *record, PerfSample *sample);

/* Takes the next running total off sample->counters. */
bool perf_sample_next_counter(const PerfFile *file, PerfSample *sample, uint64_t *id,
                              uint64_t *value);

PerfTrailer perf_trailer_parse(const PerfFile *file, const PerfRecord *record);
bool perf_mmap_parse(const PerfRecord *record, PerfMmap *mmap);
