/* One run of the agent over a target, whether it samples or counts: the request, the workload's
 * input and output, the host's own command, and the stop. */
#pragma once

#include <signal.h>
#include <stdio.h>

#include "host/capture/event.h"

/* What to measure, and when. Lists are NULL or NULL-terminated. */
typedef struct {
    char **command;
    char **processes; /* ids or names */
    char **threads;
    bool all_processes;
    bool has_cpus;
    CpuSet cpus;
    bool no_inherit;
    double duration_seconds; /* zero for no limit */
    int64_t delay_ms;
    char *control_fifo, *ack_fifo; /* NULL for none */
    const char *host_command;
    /* Starts the first of `processes`, once the agent waits for it; false gives up. May be NULL. */
    bool (*launch)(void *context);
    void *launch_context;
} RunTarget;

void run_target_clear(RunTarget *target);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RunTarget, run_target_clear)

/* The user's side of a run. */
typedef struct {
    const Console *console;
    int input_fd;          /* -1 gives the workload an empty stdin */
    FILE *output, *errors; /* NULL discards */
    /* Called just before the start. From then on, Ctrl-C should set what it returns. May be NULL.
     */
    const volatile sig_atomic_t *(*catch_interrupts)(void);
    /* Gets a WireReaderStats array once a second. May be NULL. */
    void (*show_reader_stats)(const GArray *stats, unsigned round);
} RunUser;

/* Any may be NULL. Returning false, with an error, abandons the run. */
typedef struct {
    bool (*started)(void *context, const WireStarted *started, GError **error);
    bool (*frame)(void *context, const WireFrame *frame, GError **error); /* WIRE_RECORDS */
    bool (*wants_stop)(void *context); /* asked several times a second */
    void *context;
} RunHooks;

typedef struct {
    bool started;
    WireOutcome outcome;
    GArray *counts;       /* WireCount for each event */
    GArray *reader_stats; /* WireReaderStats */
    int host_wait_status;
    bool interrupted;
    bool target_absent;
    bool output_ends_mid_line;
} RunResult;

void run_result_clear(RunResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RunResult, run_result_clear)

typedef struct {
    const RunTarget *target;
    GPtrArray *events;
    WireRecordOptions options; /* the tracker, ring size, readers and flags of the caller's own */
} RunPlan;

/* Fails with STATUS_USAGE if the target names CPUs that are not on line. */
bool run_target_check(const RunTarget *target, Session *session, GError **error);

/* The payload of WIRE_RECORD. */
void run_plan_write(const RunPlan *plan, Buffer *out);

bool run_on_device(Session *session, const RunPlan *plan, const RunUser *user,
                   const RunHooks *hooks, RunResult *result, GError **error);

/* Fails with STATUS_WORKLOAD if the command, or the host's, ended badly by itself. */
bool run_check_commands(const RunTarget *target, const RunResult *result, GError **error);
