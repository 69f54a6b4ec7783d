/* One recording into the store, with the kernel's symbols as they were at the time. */
#pragma once

#include "agent/collect_provider.h"

/* For a process that ends afterwards, and that ends at once if the file reaches the storage limit.
 * `provider_data` ends the WIRE_ORIGIN. */
bool trace_to_store(const TraceOrder *order, const RecordRequest *request, Cursor provider_data,
                    Failure *failure);
