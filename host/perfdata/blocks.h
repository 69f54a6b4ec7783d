/* One pass over a recording, as blocks of whole, uncompressed records in the order of the file.
 * Several threads may take blocks from one reader. Only the last few occupy memory. */
#pragma once

#include "host/perfdata/record.h"

typedef struct BlockReader BlockReader;

/* Starts zeroed, and is reused from one block_reader_next to the next. */
typedef struct {
    uint32_t index; /* the same in every pass */
    const uint8_t *start;
    Cursor rest;
    GByteArray *buffer; /* holds the records if they were compressed */
    bool is_skimmed;
} Block;

typedef enum {
    SAMPLES_WHOLE,
    /* For one thread in the first pass: only a sample's head and counters are sure to be there. */
    SAMPLES_SKIMMED,
} SampleReading;

BlockReader *block_reader_new(PerfFile *file, SampleReading reading);
void block_reader_free(BlockReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BlockReader, block_reader_free)

/* Releases `block` and fills it anew. Marks the file partial on meeting a broken record. */
bool block_reader_next(BlockReader *reader, Block *block);

bool block_next_record(Block *block, PerfRecord *record);
void block_release(Block *block);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Block, block_release)

static inline uint32_t block_index_of(const PerfRecord *record)
{
    return (uint32_t)(record->position >> 32);
}
