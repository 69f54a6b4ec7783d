/* perf's control FIFOs, through which a workload turns sampling on and off. */
#pragma once

#include "agent/agent.h"

typedef struct {
    int commands; /* -1 without --control */
    int acks;
    Buffer line;
} Control;

typedef enum {
    CONTROL_NONE,
    CONTROL_ENABLE,
    CONTROL_DISABLE,
    CONTROL_STOP,
    CONTROL_PING,
} ControlWord;

/* A FIFO that does not exist is made, and removed when the agent ends. */
bool control_open(Control *control, Agent *agent, const RecordRequest *request, Failure *failure);
void control_close(Control *control);

/* The next command that has arrived. Acknowledge it once it has taken effect. */
ControlWord control_next(Control *control, Outbox *outbox);
void control_acknowledge(const Control *control);
