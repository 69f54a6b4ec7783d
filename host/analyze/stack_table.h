/* One thread's distinct stacks. Its tables outgrow the CPU's cache, so stacks are queued and then
 * looked up together, a step at a time, which lets their cache misses overlap. */
#pragma once

#include "host/analyze/walker.h"
#include "host/profile/profile.h"

enum {
    STACK_QUEUE_LENGTH = 32
};

typedef struct {
    Location location;
    /* With by_function: the first location that was seen in its function, plus one. */
    uint32_t frame;
} KnownLocation;

/* A stack is found by a hash of all its frames, so one that was seen before costs one lookup. */
typedef struct {
    uint64_t hash;
    uint32_t caller;
    uint32_t frame; /* an index into the locations */
} HashedStack;

typedef struct StackQueue StackQueue;

typedef struct {
    const Catalog *catalog;
    bool by_function; /* one location stands for all in its function */
    INTERN_TABLE(KnownLocation) locations;
    INTERN_TABLE(KnownLocation) functions; /* by the start of their symbol */
    INTERN_TABLE(HashedStack) stacks;      /* the first is PROFILE_ROOT */
    StackQueue *queue;
} StackTable;

void stack_table_init(StackTable *table, const Catalog *catalog, ProfileDetail detail);
void stack_table_clear(StackTable *table);

/* `frames` are leaf first. Returns true if the queue must now be drained. */
bool stack_table_queue(StackTable *table, const Location *frames, uint32_t depth);

/* Gives the index of each queued stack, in order. */
void stack_table_drain(StackTable *table, uint32_t stacks[STACK_QUEUE_LENGTH]);
