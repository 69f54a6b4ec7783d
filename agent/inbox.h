/* Frames from the host. A thread of its own reads them and answers pings. It ends the agent when
 * the host hangs up or falls silent, whatever else the agent is doing; the guardian then tidies. */
#pragma once

#include "agent/outbox.h"

typedef struct {
    WireType type;
    Buffer payload; /* the receiver clears it */
} Message;

/* Returns a descriptor that is readable while a message waits. */
int inbox_start(int fd, Outbox *outbox);

Message inbox_take(int inbox);
