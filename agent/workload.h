/* The command being profiled. It runs in a session of its own, and its input and output travel in
 * frames. */
#pragma once

#include "agent/agent.h"
#include "agent/family.h"

typedef struct {
    pid_t pid;      /* zero without a command, and once it has been reaped */
    int gate;       /* a socket: one byte lets it exec, and an errno comes back if that fails */
    int ended;      /* a signalfd for SIGCHLD */
    int input;      /* -1 once closed, like the outputs */
    int outputs[2]; /* stdout, stderr */
    Buffer unwritten_input;
    int wait_status;
    Tether tether;
} Workload;

/* Forks the command, and holds it before its exec. An empty command is no failure. */
bool workload_prepare(Workload *workload, Agent *agent, StringList command, Failure *failure);
bool workload_release(Workload *workload, StringList command, Failure *failure);

/* Sends one read's worth of an output. False if there was none. */
bool workload_forward_output(Workload *workload, unsigned which, Outbox *outbox);

/* Takes the payload of WIRE_INPUT. */
void workload_queue_input(Workload *workload, Cursor bytes);
void workload_write_input(Workload *workload, Outbox *outbox);

/* Whether it has ended by now, with `wait_status`. */
bool workload_reap(Workload *workload);

/* Signals its process group, then kills what is left of its family. Sends the last output. */
void workload_finish(Workload *workload, Agent *agent, int signal_number);
