/* A kernel's call chain does not mark the frame that an interrupt stopped. Its address is no return
 * address, so the byte before it may be another function's. The frame that it calls gives it away.
 */
#pragma once

#include "host/analyze/catalog.h"

/* Whether the code at `offset` is where the kernel enters on an interrupt or a fault. `verdicts`
 * starts empty, and remembers the answers for one thread. */
bool interrupts_enter_at(IntMap *verdicts, const Code *code, uint64_t offset);
