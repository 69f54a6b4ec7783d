/* A provider is one way of tracing. The failure of a call says why, and what would help. */
#pragma once

#include "agent/collect_store.h"

typedef struct {
    const Store *store;
    const char *tag;
    uint64_t pointer_mask;
} TraceOrder;

typedef struct {
    const char *name;
    bool (*is_supported)(Failure *failure);
    bool (*is_ready)(const CollectConfig *config, Failure *failure);
    /* Runs in a process of its own, which ends afterwards. */
    bool (*trace)(const TraceOrder *order, Failure *failure);
    const char *success; /* for the log */
} Provider;

/* NULL if there is none of that name. */
const Provider *provider_find(const char *name, Failure *failure);

/* The first that the device supports. */
const Provider *provider_best(void);

/* Of the store's configured provider. */
bool provider_is_ready(const Store *store, Failure *failure);

/* Traces if the provider is ready and the store has room, and logs the outcome, which becomes the
 * text of `outcome` on success too. Traces take turns. */
bool provider_run(const TraceOrder *order, Failure *outcome);
