/* The collector is the agent left on a device: a process that sleeps until its next trace. */
#pragma once

#include "agent/collect_store.h"

/* The process itself, in the foreground. Returns an exit status only if it cannot start. */
int collector_main(const char *store_path, bool at_boot, uint64_t pointer_mask);

/* Starts the store's agent as a collector that outlives us, and waits until it runs. */
bool collector_launch(const Store *store, Failure *failure);
bool collector_end(const Store *store, Failure *failure);

/* Fills in whether it runs, its process id, and its next run. */
void collector_describe(const Store *store, WireCollectStatus *status);
