#include "host/capture/run.h"

#include <errno.h>
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/capture/probe.h"
#include "host/device/patience.h"
#include "host/link/io.h"

enum {
    TICK_MS = 50,
    INPUT_CHUNK = 32 << 10,
};

typedef struct {
    Session *session;
    const RunPlan *plan;
    const RunUser *user;
    const RunHooks *hooks;
    RunResult *result;
    const volatile sig_atomic_t *interrupted;
    GPid host_command;
    bool host_command_ended;
    bool input_wanted;
    bool stop_sent;
    bool done;
    bool launched;
    Patience patience;  /* for the start, and for the end after a stop */
    int64_t overdue_at; /* when the agent is told to stop, if it ignores the duration */
    unsigned stats_round;
} Run;

void run_target_clear(RunTarget *target)
{
    g_strfreev(target->processes);
    g_strfreev(target->threads);
    g_free(target->control_fifo);
    g_free(target->ack_fifo);
}

void run_result_clear(RunResult *result)
{
    g_clear_pointer(&result->counts, g_array_unref);
    g_clear_pointer(&result->reader_stats, g_array_unref);
}

bool run_target_check(const RunTarget *target, Session *session, GError **error)
{
    const CpuSet *online = &session_info(session)->online;
    CPUSET_FOR_EACH(cpu, online)
    {
        if (!target->has_cpus || cpuset_has(&target->cpus, cpu))
            return true;
    }
    return FAIL(error, STATUS_USAGE, "-C names no CPU that is on line; the device has %u",
                cpuset_count(online));
}

static StringList pack_list(char *const *list, Buffer *storage)
{
    for (; list && *list; list++)
        buffer_string(storage, *list);
    return buffer_cursor(storage);
}

static GArray *expand_variants(const RunPlan *plan)
{
    GArray *wire_events = g_array_new(FALSE, FALSE, sizeof(WireEvent));
    for (guint index = 0; index < plan->events->len; index++) {
        const Event *event = plan->events->pdata[index];
        for (unsigned variant = 0; variant < event->variants->len; variant++) {
            const struct perf_event_attr attr = event_attr(event, variant);
            WireEvent wire = {wire_attr_pack(&attr), event_variant(event, variant)->cpus, index,
                              event->joins_group};
            for (size_t i = 0; plan->target->has_cpus && i < G_N_ELEMENTS(wire.cpus.bits); i++)
                wire.cpus.bits[i] &= plan->target->cpus.bits[i];
            g_array_append_val(wire_events, wire);
        }
    }
    return wire_events;
}

void run_plan_write(const RunPlan *plan, Buffer *out)
{
    const RunTarget *target = plan->target;
    g_autoptr(GArray) events = expand_variants(plan);
    AUTO_BUFFER command = {0};
    AUTO_BUFFER processes = {0};
    AUTO_BUFFER threads = {0};
    const char *filters = ((const Event *)plan->events->pdata[0])->trace_filters;
    RecordRequest request = {
        .options = plan->options,
        .events = &g_array_index(events, WireEvent, 0),
        .command = pack_list(target->command, &command),
        .processes = pack_list(target->processes, &processes),
        .threads = pack_list(target->threads, &threads),
        .control_fifo = target->control_fifo ? target->control_fifo : "",
        .ack_fifo = target->ack_fifo ? target->ack_fifo : "",
        .trace_filters = filters ? filters : "",
    };
    request.options.event_count = events->len;
    request.options.duration_ms = (uint64_t)ceil(fmin(target->duration_seconds, G_MAXINT32) * 1000);
    request.options.delay_ms = target->delay_ms;
    request.options.flags |= (target->all_processes ? RECORD_ALL_PROCESSES : 0) |
                             (target->no_inherit ? RECORD_NO_INHERIT : 0) |
                             (target->launch ? RECORD_AWAIT_TARGET : 0);
    record_request_write(&request, out);
}

static int64_t overdue_time(const RunTarget *target)
{
    if (!target->duration_seconds)
        return INT64_MAX;
    const int64_t delay_seconds = CLAMP(target->delay_ms / 1000, 0, G_MAXINT32);
    return deadline_in_seconds((int64_t)fmin(target->duration_seconds, G_MAXINT32) + delay_seconds +
                               PATIENCE_SECONDS);
}

static bool take_start(Run *run, Cursor payload, GError **error)
{
    WireStarted started;
    cursor_read(&payload, &started, sizeof started);
    if (run->result->started)
        return true;
    if (run->hooks->started && !run->hooks->started(run->hooks->context, &started, error))
        return false;
    run->result->started = true;
    run->overdue_at = overdue_time(run->plan->target);
    const char *argv[] = {"/bin/sh", "-c", run->plan->target->host_command, NULL};
    return !argv[2] || g_spawn_async(NULL, (char **)argv, NULL,
                                     G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CHILD_INHERITS_STDIN, NULL,
                                     NULL, &run->host_command, error);
}

static void take_output(Run *run, Cursor payload)
{
    const bool is_stdout = cursor_u32(&payload) == STDOUT_FILENO;
    FILE *out = is_stdout ? run->user->output : run->user->errors;
    if (!out || !cursor_left(&payload))
        return;
    console_progress_end(run->user->console);
    fwrite(payload.at, 1, cursor_left(&payload), out);
    fflush(out);
    if (is_stdout)
        run->result->output_ends_mid_line = payload.end[-1] != '\n';
}

static void take_reader_stats(Run *run, Cursor payload)
{
    GArray *stats = run->result->reader_stats;
    g_array_set_size(stats, 0);
    g_array_append_vals(stats, payload.at,
                        (guint)(cursor_left(&payload) / sizeof(WireReaderStats)));
    if (run->user->show_reader_stats)
        run->user->show_reader_stats(stats, run->stats_round++);
}

static bool launch_target(Run *run, GError **error)
{
    const RunTarget *target = run->plan->target;
    if (run->launched)
        return true;
    run->launched = true;
    run->patience = patience_start();
    return !target->launch || target->launch(target->launch_context) ||
           session_send(run->session, WIRE_STOP, NULL, 0, error);
}

static bool take_frame(Run *run, const WireFrame *frame, GError **error)
{
    Cursor payload = frame->payload;
    RunResult *result = run->result;
    patience_count(&run->patience, cursor_left(&payload));
    switch (frame->type) {
    case WIRE_STARTED:
        return take_start(run, payload, error);
    case WIRE_WAITING:
        return launch_target(run, error);
    case WIRE_OUTPUT:
        take_output(run, payload);
        return true;
    case WIRE_INPUT_WANTED:
        run->input_wanted = run->user->input_fd >= 0;
        return run->input_wanted || session_send(run->session, WIRE_INPUT, NULL, 0, error);
    case WIRE_READER_STATS:
        take_reader_stats(run, payload);
        return true;
    case WIRE_DONE:
        cursor_read(&payload, &result->outcome, sizeof result->outcome);
        cursor_read(&payload, result->counts->data, result->counts->len * sizeof(WireCount));
        run->done = true;
        return result->started || FAIL(error, STATUS_FAILED, "the agent ended before it began");
    default:
        return !run->hooks->frame || run->hooks->frame(run->hooks->context, frame, error);
    }
}

static bool forward_input(Run *run, GError **error)
{
    uint8_t bytes[INPUT_CHUNK];
    const ssize_t length = read(run->user->input_fd, bytes, sizeof bytes);
    if (length < 0 && io_would_block())
        return true;
    run->input_wanted = false;
    return session_send(run->session, WIRE_INPUT, bytes, length > 0 ? (size_t)length : 0, error);
}

static void reap_host_command(Run *run, int flags)
{
    if (run->host_command && !run->host_command_ended)
        run->host_command_ended =
            waitpid(run->host_command, &run->result->host_wait_status, flags) != 0;
}

static bool consider_stopping(Run *run, GError **error)
{
    if ((!run->result->started || run->stop_sent) && !patience_left_ms(&run->patience))
        return FAIL(error, STATUS_NO_DEVICE, "the agent is stuck; the device may need a reboot");
    const RunHooks *hooks = run->hooks;
    reap_host_command(run, WNOHANG);
    run->result->interrupted = run->interrupted && *run->interrupted;
    const bool wanted =
        run->result->started && ((hooks->wants_stop && hooks->wants_stop(hooks->context)) ||
                                 !deadline_remaining_ms(run->overdue_at));
    if (run->stop_sent || run->done ||
        !(wanted || run->result->interrupted || run->host_command_ended))
        return true;
    run->stop_sent = true;
    run->patience = patience_start();
    const uint32_t signal_number = run->result->interrupted ? (uint32_t)*run->interrupted : SIGTERM;
    return session_send(run->session, WIRE_STOP, &signal_number, sizeof signal_number, error);
}

/* The agent gave the facts; this adds what they mean here, and the remedy. */
static void explain_refusal(const Run *run, GError *refusal, GError **error)
{
    const WireError failure = session_last_failure(run->session);
    const GPtrArray *events = run->plan->events;
    const Status status = error_status(refusal);
    const bool from_agent = session_state(run->session) == SESSION_ALIVE;
    run->result->target_absent = from_agent && failure.cause == CAUSE_NO_TARGET;
    if (from_agent && failure.cause == CAUSE_EVENT && failure.subject < events->len) {
        const Event *event = events->pdata[failure.subject];
        const struct perf_event_attr attr = event_attr(event, 0);
        const Probe probe = {run->session, run->plan->target->all_processes, NULL};
        probe_explain(&probe, event->name, &attr, failure.error_number, error);
    } else if (from_agent && failure.cause == CAUSE_LOCKED_MEMORY) {
        g_autofree char *allowance =
            session_read_value(run->session, "/proc/sys/kernel/perf_event_mlock_kb");
        error_set(error, status,
                  "%s. The locked-memory limit is %u KiB, and kernel.perf_event_mlock_kb is %s for "
                  "each CPU; raise one, lower -m, or use --root",
                  refusal->message, failure.subject, allowance ? allowance : "unknown");
    } else if (from_agent &&
               (failure.cause == CAUSE_WORKLOAD || failure.cause == CAUSE_NO_TARGET)) {
        error_set(error, status, "%s; %s", refusal->message,
                  failure.error_number == EACCES
                      ? "make it executable with chmod +x, on a mount without noexec"
                      : "check the name on the device");
    } else {
        g_propagate_error(error, g_error_copy(refusal));
    }
}

static bool step(Run *run, GError **error)
{
    WireFrame frame;
    g_autoptr(GError) refusal = NULL;
    const int input_fd = run->input_wanted ? run->user->input_fd : -1;
    const Received received = session_receive(run->session, TICK_MS, input_fd, &frame, &refusal);
    if (received == RECEIVED_ERROR) {
        explain_refusal(run, refusal, error);
        return false;
    }
    const bool going = (received != RECEIVED_FRAME || take_frame(run, &frame, error)) &&
                       (received != RECEIVED_OTHER || forward_input(run, error)) &&
                       consider_stopping(run, error);
    /* The agent would go on recording, deaf to later requests. */
    if (!going)
        session_end(run->session);
    return going;
}

bool run_on_device(Session *session, const RunPlan *plan, const RunUser *user,
                   const RunHooks *hooks, RunResult *result, GError **error)
{
    *result = (RunResult){.counts = g_array_new(FALSE, TRUE, sizeof(WireCount)),
                          .reader_stats = g_array_new(FALSE, FALSE, sizeof(WireReaderStats))};
    g_array_set_size(result->counts, plan->events->len);
    Run run = {.session = session,
               .plan = plan,
               .user = user,
               .hooks = hooks,
               .result = result,
               .interrupted = user->catch_interrupts ? user->catch_interrupts() : NULL,
               .patience = patience_start()};
    AUTO_BUFFER request = {0};
    run_plan_write(plan, &request);
    bool going = session_send(session, WIRE_RECORD, request.data, request.size, error);
    while (going && !run.done)
        going = step(&run, error);
    console_progress_end(user->console);
    /* The user's test is never cut short just because the recording is over. */
    if (going)
        reap_host_command(&run, 0);
    return going;
}

static bool check_wait_status(const char *what, int wait_status, GError **error)
{
    if (WIFSIGNALED(wait_status))
        return FAIL(error, STATUS_WORKLOAD, "%s was killed by signal %d (%s)", what,
                    WTERMSIG(wait_status), g_strsignal(WTERMSIG(wait_status)));
    return !wait_status ||
           FAIL(error, STATUS_WORKLOAD, "%s exited with status %d", what, WEXITSTATUS(wait_status));
}

bool run_check_commands(const RunTarget *target, const RunResult *result, GError **error)
{
    if (result->outcome.end == END_WORKLOAD && target->command &&
        !check_wait_status(target->command[0], result->outcome.wait_status, error))
        return false;
    return result->interrupted || check_wait_status("--host-cmd", result->host_wait_status, error);
}
