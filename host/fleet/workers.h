/* Running one task for each device, each in a process of its own with a deadline, so that a device
 * that hangs, or a crash, costs only that task. The caller must have started no thread. */
#pragma once

#include "host/base/console.h"
#include "host/base/error.h"

typedef struct {
    bool started; /* false only after an interrupt, or if no process could be made */
    bool timed_out;
    int wait_status;
    double seconds;
} WorkerEnd;

typedef struct {
    guint count;
    guint at_once;
    double timeout_seconds; /* then a task gets SIGTERM, and a little later SIGKILL */
    /* Runs in the new process, which has no terminal and ends with it. */
    void (*run)(void *context, guint index);
    /* Runs here, once for each task. */
    void (*ended)(void *context, guint index, const WorkerEnd *end);
    void *context;
} WorkerPlan;

/* A first SIGINT or SIGTERM goes on to the tasks, and no more are started. A second ends all. */
void workers_run(const WorkerPlan *plan);
