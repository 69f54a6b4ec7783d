/* A reader is a thread that owns some sample rings, and sends what they hold on its own stream.
 * When the link falls behind, it first shortens stacks and then drops samples, and counts both. */
#pragma once

#include "agent/events.h"
#include "agent/tracker.h"

typedef struct Reader Reader;

typedef struct {
    const RecordRequest *request;
    Outbox *outbox;
    Tracker *tracker;
    Events *events;
} ReaderSetup;

typedef struct {
    uint64_t shortened_stacks;
    uint64_t ring_lost; /* what the kernel's LOST records have said */
} ReaderLoss;

/* `id` counts from 1. */
Reader *reader_new(const ReaderSetup *setup, uint32_t id);
void reader_free(Reader *reader);

/* Also while it runs. */
void reader_add_ring(Reader *reader, Ring *ring);
WireReaderStats reader_stats(Reader *reader);

void reader_start(Reader *reader);

/* Lets it drain its rings a last time, and waits for that. */
ReaderLoss reader_finish(Reader *reader);

/* After reader_finish: reports loss that the kernel had no room left to tell of. */
void reader_send_ring_loss(Reader *reader, uint64_t count);
