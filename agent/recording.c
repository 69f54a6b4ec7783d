#include "agent/recording.h"

#include <poll.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "agent/control.h"
#include "agent/inbox.h"
#include "agent/sampler.h"
#include "agent/system.h"
#include "agent/wakelock.h"
#include "agent/workload.h"

#define NEVER UINT64_MAX

enum {
    CHECK_INTERVAL_MS = 200,
    STATS_INTERVAL_MS = 1000,
    /* After a drain, the tracker's wakeups rest this long, so that a burst of forks costs few. */
    TRACKER_REST_MS = 5,
    OUTPUT_BACKLOG = 256 << 10,
    FATAL_BACKLOG = 16 << 20,
};

typedef struct {
    Agent *agent;
    const WireRecordOptions *options;
    Workload workload;
    Control control;
    Sampler *sampler;
    bool over;
    WireEnd end;
    int stop_signal;
    uint64_t started_at, enable_at, stop_at, check_at, stats_at, tracker_rested_at;
    uint64_t flush_at, wakelock_at; /* for a hardware trace */
} Recording;

enum {
    SOURCE_HOST,
    SOURCE_TRACKER,
    SOURCE_HOTPLUG,
    SOURCE_CONTROL,
    SOURCE_WORKLOAD_END,
    SOURCE_INPUT,
    SOURCE_STDOUT,
    SOURCE_STDERR,
    SOURCE_COUNT
};

static void end_with(Recording *recording, WireEnd end)
{
    if (!recording->over)
        recording->end = end;
    recording->over = true;
}

static void take_message(Recording *recording)
{
    Message message = inbox_take(recording->agent->inbox);
    Cursor payload = buffer_cursor(&message.payload);
    if (message.type == WIRE_INPUT) {
        workload_queue_input(&recording->workload, payload);
    } else if (message.type == WIRE_STOP) {
        recording->stop_signal = (int)cursor_u32(&payload);
        end_with(recording, END_REQUESTED);
    }
    buffer_clear(&message.payload);
}

static void take_control_word(Recording *recording)
{
    const ControlWord word = control_next(&recording->control, recording->agent->outbox);
    if (word == CONTROL_NONE)
        return;
    if (word != CONTROL_PING) {
        sampler_enable(recording->sampler, word == CONTROL_ENABLE);
        recording->enable_at = NEVER;
    }
    if (word == CONTROL_STOP)
        end_with(recording, END_REQUESTED);
    control_acknowledge(&recording->control);
}

static void run_trace_timers(Recording *recording, uint64_t now)
{
    if (now >= recording->wakelock_at) {
        wakelock_renew();
        recording->wakelock_at = now + WAKELOCK_RENEWAL_MS * NS_PER_MS;
    }
    if (now >= recording->flush_at) {
        sampler_flush_trace(recording->sampler);
        recording->flush_at = clock_now_ns() + recording->options->flush_ms * NS_PER_MS;
    }
}

static void run_timers(Recording *recording, uint64_t now)
{
    run_trace_timers(recording, now);
    if (now >= recording->enable_at) {
        sampler_enable(recording->sampler, true);
        recording->enable_at = NEVER;
    }
    if (now >= recording->stop_at)
        end_with(recording, END_REQUESTED);
    if (now >= recording->check_at) {
        if (!sampler_check_targets(recording->sampler))
            end_with(recording, END_TARGETS_GONE);
        if (outbox_backlog(recording->agent->outbox) > FATAL_BACKLOG)
            end_with(recording, END_BACKLOG);
        recording->check_at = now + CHECK_INTERVAL_MS * NS_PER_MS;
    }
    if (now >= recording->stats_at) {
        sampler_send_reader_stats(recording->sampler);
        recording->stats_at += STATS_INTERVAL_MS * NS_PER_MS;
    }
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static void wait_for_sources(const Recording *recording, struct pollfd sources[SOURCE_COUNT])
{
    const Workload *workload = &recording->workload;
    const uint64_t now = clock_now_ns();
    const bool rested = now >= recording->tracker_rested_at;
    const bool link_has_room = outbox_backlog(recording->agent->outbox) < OUTPUT_BACKLOG;
    const int fds[SOURCE_COUNT] = {
        [SOURCE_HOST] = recording->agent->inbox,
        [SOURCE_TRACKER] = rested ? tracker_wakeup_fd(sampler_tracker(recording->sampler)) : -1,
        [SOURCE_HOTPLUG] = sampler_hotplug_fd(recording->sampler),
        [SOURCE_CONTROL] = recording->control.commands,
        [SOURCE_WORKLOAD_END] = workload->ended,
        [SOURCE_INPUT] = workload->unwritten_input.size ? workload->input : -1,
        [SOURCE_STDOUT] = link_has_room ? workload->outputs[0] : -1,
        [SOURCE_STDERR] = link_has_room ? workload->outputs[1] : -1,
    };
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        sources[i] = (struct pollfd){fds[i], i == SOURCE_INPUT ? POLLOUT : POLLIN, 0};
    uint64_t until = earlier(earlier(recording->enable_at, recording->stop_at),
                             earlier(recording->check_at, recording->stats_at));
    until = earlier(until, recording->flush_at);
    if (!rested || !link_has_room)
        until = earlier(until, now + TRACKER_REST_MS * NS_PER_MS);
    poll(sources, SOURCE_COUNT, until > now ? (int)((until - now) / NS_PER_MS + 1) : 0);
}

static void serve_sources(Recording *recording, const struct pollfd sources[SOURCE_COUNT])
{
    Outbox *outbox = recording->agent->outbox;
    if (sources[SOURCE_TRACKER].revents) {
        ring_wait(sources[SOURCE_TRACKER].fd, 0);
        tracker_drain(sampler_tracker(recording->sampler));
        recording->tracker_rested_at = clock_now_ns() + TRACKER_REST_MS * NS_PER_MS;
    }
    if (sources[SOURCE_HOTPLUG].revents)
        recording->check_at = 0;
    if (sources[SOURCE_CONTROL].revents)
        take_control_word(recording);
    if (sources[SOURCE_INPUT].revents)
        workload_write_input(&recording->workload, outbox);
    for (unsigned which = 0; which < 2; which++)
        if (sources[SOURCE_STDOUT + which].revents)
            workload_forward_output(&recording->workload, which, outbox);
    if (sources[SOURCE_WORKLOAD_END].revents && workload_reap(&recording->workload))
        end_with(recording, END_WORKLOAD);
    if (sources[SOURCE_HOST].revents)
        take_message(recording);
}

static bool start(Recording *recording, const RecordRequest *request, Failure *failure)
{
    const WireRecordOptions *options = recording->options;
    Outbox *outbox = recording->agent->outbox;
    if (options->aux_bytes && !wakelock_renew())
        outbox_send_notice(outbox,
                           "cannot hold a wakelock, and suspending during a trace can crash "
                           "the device; keep its screen on, or use --root");
    if (options->delay_ms == 0 && !sampler_starts_on_exec(recording->sampler))
        sampler_enable(recording->sampler, true);
    const uint64_t now = clock_now_ns();
    if (!workload_release(&recording->workload, request->command, failure))
        return false;
    const WireStarted started = sampler_sizes(recording->sampler);
    outbox_send(outbox, WIRE_STARTED, &started, sizeof started);
    if (recording->workload.pid)
        outbox_send(outbox, WIRE_INPUT_WANTED, NULL, 0);

    const uint64_t delay_ns = options->delay_ms > 0 ? (uint64_t)options->delay_ms * NS_PER_MS : 0;
    recording->started_at = now;
    recording->enable_at = delay_ns ? now + delay_ns : NEVER;
    recording->stop_at =
        options->duration_ms ? now + delay_ns + options->duration_ms * NS_PER_MS : NEVER;
    recording->flush_at = options->aux_bytes ? now + options->flush_ms * NS_PER_MS : NEVER;
    recording->wakelock_at = options->aux_bytes ? now : NEVER;
    recording->check_at = now + CHECK_INTERVAL_MS * NS_PER_MS;
    recording->stats_at =
        options->flags & RECORD_READER_STATS ? now + STATS_INTERVAL_MS * NS_PER_MS : NEVER;
    return true;
}

static void put_outcome(Recording *recording, Buffer *reply)
{
    WireOutcome outcome = {.end = recording->end,
                           .wait_status = recording->workload.wait_status,
                           .elapsed_ns = clock_now_ns() - recording->started_at};
    AUTO_BUFFER counts = {0};
    sampler_finish(recording->sampler, &outcome, &counts);
    struct timespec cpu_time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu_time);
    outcome.agent_cpu_ns = timespec_ns(&cpu_time);
    /* Unlike getrusage's figure, this one does not include the programs that led to the agent. */
    outcome.agent_peak_rss_bytes = (uint64_t)proc_status_number(getpid(), "VmHWM") << 10;
    buffer_put(reply, &outcome, sizeof outcome);
    buffer_put(reply, counts.data, counts.size);
}

bool recording_run(Agent *agent, const RecordRequest *request, Buffer *reply, Failure *failure)
{
    Recording recording = {.agent = agent, .options = &request->options, .stop_signal = SIGTERM};
    if (!control_open(&recording.control, agent, request, failure)) {
        control_close(&recording.control);
        return false;
    }
    if (workload_prepare(&recording.workload, agent, request->command, failure))
        recording.sampler = sampler_open(agent, request, recording.workload.pid, failure);
    const bool started = recording.sampler && start(&recording, request, failure);
    while (started && !recording.over) {
        struct pollfd sources[SOURCE_COUNT];
        wait_for_sources(&recording, sources);
        serve_sources(&recording, sources);
        run_timers(&recording, clock_now_ns());
    }
    if (started)
        put_outcome(&recording, reply);
    workload_finish(&recording.workload, agent, recording.stop_signal);
    if (recording.sampler)
        sampler_free(recording.sampler);
    if (recording.sampler && request->options.aux_bytes)
        wakelock_release();
    control_close(&recording.control);
    return started;
}
