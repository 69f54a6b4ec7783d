/* The kernel's symbols and where its code lies. Both hold for one boot and one set of modules. */
#pragma once

#include "agent/failure.h"
#include "agent/outbox.h"

/* Appends a string that changes with the boot, and whenever a module is loaded or unloaded. */
void kernel_put_id(Buffer *out);

/* Sends kallsyms as data, and fills `reply` with three strings: the id, /proc/modules, and the
 * layout. That has a line "NAME START END BUILD-ID" for the kernel, which is named after the symbol
 * at START, and then one for each module. */
bool kernel_send(Outbox *outbox, Buffer *reply, Failure *failure);
