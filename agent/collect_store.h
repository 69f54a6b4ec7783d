/* The folder in which a collector keeps its program, its configuration and its recordings. Only its
 * owner can enter it, which is what keeps others from controlling the collector. A file appears in
 * it whole or not at all, even if the power fails. */
#pragma once

#include "agent/failure.h"
#include "agent/system.h"
#include "proto/collect.h"

#define STORE_AGENT "agent"
#define STORE_CONFIG "config"
#define STORE_INIT "init"   /* the paths of what was installed outside the store */
#define STORE_STATE "state" /* locked by the collector: its next run, and the boot id */
#define STORE_LOG "log"
#define STORE_UNFINISHED ".part" /* a suffix */

typedef struct {
    Path path;
    int folder; /* -1 if it does not exist */
    Buffer config_bytes;
    bool is_configured;
    CollectConfig config;
} Store;

#define AUTO_STORE __attribute__((cleanup(store_close))) Store

/* `path` is "" for this user's usual one. Close the store even after a failure. */
bool store_open(Store *store, const char *path, bool create, Failure *failure);
void store_close(Store *store);

Path store_file(const Store *store, const char *name);

/* Whoever adds or removes files holds the returned descriptor. Waits for it. */
int store_lock(const Store *store);

/* Opens the unfinished file of a `kind`, to which store_commit then gives its name. */
int store_begin(const Store *store, const char *kind);
bool store_commit(const Store *store, int fd, const char *kind, const char *name);
bool store_write(const Store *store, const char *name, const Buffer *content);

typedef struct {
    uint64_t bytes;
    uint32_t recordings;
} StoreUsage;

/* Of the recordings and their kernel symbols. */
StoreUsage store_usage(const Store *store);

/* The bytes that it may still take: up to its limit, and half of what would be free without it. */
uint64_t store_room(const Store *store, Failure *why_none);

/* Begins a kernel file's name, and is part of the name of each trace that may need that file. */
Path store_boot_label(void);

void store_log(const Store *store, const char *tag, const char *text);

/* Removes what no recording needs, and the store itself once it has no use. */
void store_tidy(const Store *store);

bool name_has_suffix(const char *name, const char *suffix);

/* As "20270102-182400", in UTC. */
Path time_label(time_t time);
