/* Values that change over time, for many keys. A zeroed History is empty. */
#pragma once

#include "proto/intmap.h"

typedef struct {
    uint64_t time, value;
} Version;

typedef struct {
    Version *versions;
    size_t count;
} Track;

typedef struct {
    IntMap track_by_key; /* the index plus one */
    Track *tracks;
    size_t track_count;
} History;

/* One key's times must not fall. A value replaces one of the same time. */
void history_put(History *history, uint64_t key, uint64_t time, uint64_t value);

/* The value in force at `time`; zero before the first. */
uint64_t history_at(const History *history, uint64_t key, uint64_t time);

/* The first version after `time`, or NULL. */
const Version *history_after(const History *history, uint64_t key, uint64_t time);

void history_clear(History *history);
