#include "agent/app.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "agent/bulk.h"
#include "agent/guardian.h"
#include "agent/inbox.h"
#include "agent/proc.h"
#include "agent/system.h"
#include "agent/workload.h"
#include "proto/memory.h"

#define NEVER UINT64_MAX

enum {
    LAUNCH_SECONDS = 30,
    LOOK_INTERVAL_MS = 2,
    SIMPLEPERF_STEP_MS = 100,
    SIMPLEPERF_READY_SECONDS = 2, /* assumed, if it does not say that it is waiting */
    LOG_BYTES = 800,              /* the end of simpleperf's messages, to fit a Failure */
};

static bool app_is_running(const RecordRequest *request)
{
    AUTO_PIDS found = {0};
    StringList names = request->processes;
    return proc_find(cursor_string(&names), &found);
}

void app_await(const Agent *agent, const RecordRequest *request)
{
    const uint64_t deadline = clock_now_ns() + LAUNCH_SECONDS * NS_PER_SECOND;
    outbox_send(agent->outbox, WIRE_WAITING, NULL, 0);
    while (!app_is_running(request) && clock_now_ns() < deadline &&
           poll(&(struct pollfd){agent->inbox, POLLIN, 0}, 1, LOOK_INTERVAL_MS) == 0)
        continue;
}

typedef struct {
    Agent *agent;
    Workload workload;
    int start_signal; /* a pipe, to which simpleperf writes once it samples */
    Buffer log;
    uint64_t launch_at, give_up_at, started_at;
    bool stopped;
} Simpleperf;

/* Only the outer simpleperf is ours to signal. It tells the one inside the app through a pipe. */
static void simpleperf_stop(Simpleperf *run)
{
    if (!run->stopped)
        kill(run->workload.pid, SIGTERM);
    run->stopped = true;
    run->launch_at = run->give_up_at = NEVER;
}

static void take_message(Simpleperf *run)
{
    Message message = inbox_take(run->agent->inbox);
    if (message.type == WIRE_STOP)
        simpleperf_stop(run);
    buffer_clear(&message.payload);
}

static void take_start_signal(Simpleperf *run)
{
    char word[sizeof "STARTED"];
    if (read(run->start_signal, word, sizeof word) > 0) {
        run->started_at = clock_now_ns();
        run->launch_at = run->give_up_at = NEVER;
        outbox_send(run->agent->outbox, WIRE_STARTED, &(WireStarted){0}, sizeof(WireStarted));
    }
    fd_close(&run->start_signal);
}

static void take_log(Simpleperf *run, int *fd)
{
    Buffer *log = &run->log;
    if (*fd >= 0 && fd_read_all(*fd, log))
        fd_close(fd);
    if (run->launch_at != NEVER && strstr(buffer_text(log), "Waiting for process"))
        run->launch_at = 0;
    if (log->size > LOG_BYTES) {
        memmove(log->data, log->data + log->size - LOG_BYTES, LOG_BYTES);
        log->size = LOG_BYTES;
    }
}

static void simpleperf_follow(Simpleperf *run)
{
    Workload *workload = &run->workload;
    for (;;) {
        struct pollfd sources[] = {{run->agent->inbox, POLLIN, 0},
                                   {run->start_signal, POLLIN, 0},
                                   {workload->outputs[0], POLLIN, 0},
                                   {workload->outputs[1], POLLIN, 0},
                                   {workload->ended, POLLIN, 0}};
        const bool ended = workload_reap(workload);
        poll(sources, COUNT_OF(sources), ended ? 0 : SIMPLEPERF_STEP_MS);
        if (sources[1].revents)
            take_start_signal(run);
        take_log(run, &workload->outputs[0]);
        take_log(run, &workload->outputs[1]);
        if (ended)
            break;
        if (sources[0].revents)
            take_message(run);
        if (clock_now_ns() >= run->give_up_at)
            simpleperf_stop(run);
        if (clock_now_ns() >= run->launch_at) {
            outbox_send(run->agent->outbox, WIRE_WAITING, NULL, 0);
            run->launch_at = NEVER;
        }
    }
}

static bool simpleperf_start(Simpleperf *run, const RecordRequest *request, const char *path,
                             Failure *failure)
{
    int ends[2];
    if (pipe(ends) != 0)
        return FAILED(failure, CAUSE_OTHER, "cannot make a pipe for simpleperf");
    run->start_signal = ends[0];
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    AUTO_FD its_end = ends[1];
    AUTO_BUFFER command = {0};
    buffer_put(&command, request->command.at, cursor_left(&request->command));
    buffer_string(&command, "--start_profiling_fd");
    buffer_string(&command, path_format("%d", its_end).text);
    buffer_string(&command, "-o");
    buffer_string(&command, path);
    if (!workload_prepare(&run->workload, run->agent, buffer_cursor(&command), failure))
        return false;
    return workload_release(&run->workload, request->command, failure) ||
           FAILED(failure, CAUSE_OTHER, "cannot run the phone's simpleperf");
}

static bool simpleperf_deliver(Simpleperf *run, const char *path, Buffer *reply, Failure *failure)
{
    errno = 0;
    if (!run->started_at && run->stopped)
        return FAILED(failure, CAUSE_NO_TARGET, "the app did not start");
    if (!run->started_at || run->workload.wait_status != 0)
        return FAILED(failure, CAUSE_OTHER, "simpleperf failed: %s", buffer_text(&run->log));
    const WireOutcome outcome = {.end = END_REQUESTED,
                                 .elapsed_ns = clock_now_ns() - run->started_at};
    buffer_put(reply, &outcome, sizeof outcome);
    buffer_zeros(reply, sizeof(WireCount));
    AUTO_FD file = file_open_regular(path);
    return (file >= 0 && bulk_send_file(run->agent->outbox, file)) ||
           FAILED(failure, CAUSE_OTHER, "cannot read %s", path);
}

bool app_run_simpleperf(Agent *agent, const RecordRequest *request, Buffer *reply, Failure *failure)
{
    const bool launches = request->options.flags & RECORD_AWAIT_TARGET;
    if (!launches && !app_is_running(request)) {
        errno = 0;
        return FAILED(failure, CAUSE_NO_TARGET, "the app is not running");
    }
    const uint64_t now = clock_now_ns();
    const Path path = path_format("/data/local/tmp/devprof-simpleperf-%d", getpid());
    guardian_watch_file(agent->guardian, path.text);
    Simpleperf run = {
        .agent = agent,
        .start_signal = -1,
        .launch_at = launches ? now + SIMPLEPERF_READY_SECONDS * NS_PER_SECOND : NEVER,
        .give_up_at = now + LAUNCH_SECONDS * NS_PER_SECOND,
    };
    workload_prepare(&run.workload, agent, (StringList){0}, failure);
    const bool ran = simpleperf_start(&run, request, path.text, failure);
    if (ran)
        simpleperf_follow(&run);
    const bool delivered = ran && simpleperf_deliver(&run, path.text, reply, failure);
    workload_finish(&run.workload, agent, SIGKILL);
    unlink(path.text);
    fd_close(&run.start_signal);
    buffer_clear(&run.log);
    return delivered;
}
