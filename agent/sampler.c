#include "agent/sampler.h"

#include <errno.h>
#include <linux/netlink.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/proc.h"
#include "agent/reader.h"
#include "agent/system.h"
#include "proto/memory.h"

enum {
    MIN_RING_BYTES = 64 << 10,
    MIN_SAMPLES_IN_RING = 32,
    MIN_DUMP_BYTES = 32 << 10,
    ATTACH_ROUNDS = 4,
};

struct Sampler {
    Agent *agent;
    const RecordRequest *request;
    pid_t workload; /* zero unless it is the target */
    Pids processes; /* sampled whole */
    Pids threads;   /* sampled alone */
    Pids followed;  /* the processes of both */
    EventsSetup setup;
    Events *events;
    Tracker *tracker;
    Reader **readers;
    size_t reader_count;
    size_t ring_count;
    bool running;
    int hotplug;           /* kernel uevents, when CPUs are the targets; else -1 */
    uint64_t lost_records; /* as of the last check */
};

static bool has_flag(const Sampler *sampler, RecordFlag flag)
{
    return sampler->request->options.flags & flag;
}

static bool find_targets(Sampler *sampler, Failure *failure)
{
    for (StringList list = sampler->request->processes; cursor_left(&list);) {
        const char *name = cursor_string(&list);
        if (!proc_find(name, &sampler->processes) || !proc_find(name, &sampler->followed)) {
            errno = 0;
            return FAILED(failure, CAUSE_NO_TARGET, "no process '%s' is running", name);
        }
    }
    for (StringList list = sampler->request->threads; cursor_left(&list);) {
        const char *id = cursor_string(&list);
        if (!pid_parse(id) || !proc_find(id, &sampler->followed)) {
            errno = 0;
            return FAILED(failure, CAUSE_NO_TARGET, "no thread '%s' is running", id);
        }
        pids_add_once(&sampler->threads, pid_parse(id));
    }
    return true;
}

static void add_ring(void *context, Ring *ring, bool is_trackers)
{
    Sampler *sampler = context;
    if (is_trackers) {
        tracker_add_ring(sampler->tracker, ring);
        return;
    }
    const uint32_t wanted = sampler->request->options.readers;
    const size_t turn = sampler->ring_count++ % (wanted ? wanted : 1);
    if (turn == sampler->reader_count) {
        const ReaderSetup setup = {sampler->request, sampler->agent->outbox, sampler->tracker,
                                   sampler->events};
        Reader *reader = reader_new(&setup, (uint32_t)turn + 1);
        ARRAY_PUSH(sampler->readers, sampler->reader_count) = reader;
        if (sampler->running)
            reader_start(reader);
    }
    reader_add_ring(sampler->readers[turn], ring);
}

/* Threads may be born while we attach. Those of an attached parent have inherited its events. */
static bool attach_process(Sampler *sampler, pid_t pid, Failure *failure)
{
    const bool whole = pids_contain(&sampler->processes, pid);
    const unsigned rounds = has_flag(sampler, RECORD_COUNT_ONLY) ? 1 : ATTACH_ROUNDS;
    AUTO_PIDS attached = {0};
    for (unsigned round = 0; round < rounds; round++) {
        const size_t before = attached.count;
        AUTO_PIDS threads = proc_threads(pid);
        tracker_drain(sampler->tracker);
        for (size_t i = 0; i < threads.count; i++) {
            const pid_t tid = threads.ids[i];
            if (pids_contain(&attached, tid) || tracker_saw_fork(sampler->tracker, tid))
                continue;
            ARRAY_PUSH(attached.ids, attached.count) = tid;
            if (!events_attach_thread(sampler->events, tid,
                                      whole || pids_contain(&sampler->threads, tid), failure))
                return false;
        }
        if (attached.count == before)
            break;
    }
    return true;
}

static bool attach(Sampler *sampler, Failure *failure)
{
    sampler->tracker = tracker_new(sampler->agent, sampler->setup.dump_bytes > 0);
    sampler->events = events_new(sampler->request, &sampler->setup);
    if (has_flag(sampler, RECORD_ALL_PROCESSES))
        return events_attach_cpus(sampler->events, failure);
    if (sampler->workload)
        return events_attach_thread(sampler->events, sampler->workload, true, failure);
    for (size_t i = 0; i < sampler->followed.count; i++)
        if (!attach_process(sampler, sampler->followed.ids[i], failure))
            return false;
    return true;
}

static void detach(Sampler *sampler)
{
    while (sampler->reader_count)
        reader_free(sampler->readers[--sampler->reader_count]);
    sampler->ring_count = 0;
    if (sampler->tracker)
        tracker_free(sampler->tracker);
    if (sampler->events)
        events_free(sampler->events);
    sampler->tracker = NULL;
    sampler->events = NULL;
}

/* Every sample takes its whole dump size in the ring, however little of it is valid. */
static void fit_dump_to_ring(Sampler *sampler)
{
    EventsSetup *setup = &sampler->setup;
    if (!has_flag(sampler, RECORD_EXACT_DUMP) && setup->dump_bytes > MIN_DUMP_BYTES &&
        setup->ring_bytes / setup->dump_bytes < MIN_SAMPLES_IN_RING)
        setup->dump_bytes = MIN_DUMP_BYTES;
}

static bool attach_within_memory_limit(Sampler *sampler, Failure *failure)
{
    for (EventsSetup *setup = &sampler->setup;; setup->ring_bytes /= 2) {
        fit_dump_to_ring(sampler);
        if (attach(sampler, failure))
            return true;
        detach(sampler);
        if (failure->error.cause != CAUSE_LOCKED_MEMORY || has_flag(sampler, RECORD_EXACT_RING) ||
            setup->ring_bytes <= MIN_RING_BYTES || setup->ring_bytes / 4 <= setup->dump_bytes)
            return false;
    }
}

static void describe_targets(Sampler *sampler)
{
    const bool all = has_flag(sampler, RECORD_ALL_PROCESSES);
    AUTO_PIDS everything = all ? proc_processes() : (Pids){0};
    const Pids *described = all ? &everything : &sampler->followed;
    if (all)
        tracker_name_thread(sampler->tracker, 0, 0, "swapper");
    for (size_t i = 0; i < described->count; i++) {
        tracker_describe_process(sampler->tracker, described->ids[i], 0);
        tracker_drain(sampler->tracker);
    }
    /* Sampling starts inside exec, a moment before the kernel names the new program. */
    if (sampler->workload) {
        const char *program = (const char *)sampler->request->command.at;
        const char *slash = strrchr(program, '/');
        tracker_name_thread(sampler->tracker, sampler->workload, sampler->workload,
                            path_format("%.15s", slash ? slash + 1 : program).text);
    }
}

static int open_uevents(void)
{
    AUTO_FD fd =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);
    const struct sockaddr_nl kernel = {.nl_family = AF_NETLINK, .nl_groups = 1};
    return fd >= 0 && bind(fd, (const struct sockaddr *)&kernel, sizeof kernel) == 0 ? fd_steal(&fd)
                                                                                     : -1;
}

Sampler *sampler_open(Agent *agent, const RecordRequest *request, pid_t workload, Failure *failure)
{
    Sampler *sampler = memory_zeroed(1, sizeof *sampler);
    sampler->agent = agent;
    sampler->request = request;
    sampler->hotplug = has_flag(sampler, RECORD_ALL_PROCESSES) ? open_uevents() : -1;
    bool opened = find_targets(sampler, failure);
    if (!sampler->followed.count && !has_flag(sampler, RECORD_ALL_PROCESSES))
        sampler->workload = workload;
    sampler->setup = (EventsSetup){
        .ring_bytes = request->options.ring_bytes,
        .dump_bytes = wire_attr_unpack(&request->events[0].attr).sample_stack_user,
        .start_on_exec = sampler->workload && request->options.delay_ms == 0,
        .ring_added = add_ring,
        .context = sampler,
    };
    opened = opened && attach_within_memory_limit(sampler, failure);
    if (!opened) {
        sampler_free(sampler);
        return NULL;
    }
    tracker_end_attaching(sampler->tracker);
    if (!has_flag(sampler, RECORD_COUNT_ONLY))
        describe_targets(sampler);
    sampler->running = true;
    for (size_t i = 0; i < sampler->reader_count; i++)
        reader_start(sampler->readers[i]);
    return sampler;
}

void sampler_free(Sampler *sampler)
{
    for (size_t i = 0; sampler->running && i < sampler->reader_count; i++)
        reader_finish(sampler->readers[i]);
    detach(sampler);
    fd_close(&sampler->hotplug);
    pids_clear(&sampler->processes);
    pids_clear(&sampler->threads);
    pids_clear(&sampler->followed);
    free(sampler->readers);
    free(sampler);
}

WireStarted sampler_sizes(const Sampler *sampler)
{
    return (WireStarted){sampler->setup.ring_bytes, sampler->setup.dump_bytes};
}

bool sampler_starts_on_exec(const Sampler *sampler)
{
    return sampler->setup.start_on_exec;
}

Tracker *sampler_tracker(const Sampler *sampler)
{
    return sampler->tracker;
}

void sampler_enable(Sampler *sampler, bool enabled)
{
    events_enable(sampler->events, enabled);
    if (!enabled && !has_flag(sampler, RECORD_COUNT_ONLY))
        tracker_note_pause(sampler->tracker);
}

void sampler_flush_trace(Sampler *sampler)
{
    events_flush_trace(sampler->events);
}

static bool any_running(const Pids *pids)
{
    for (size_t i = 0; i < pids->count; i++)
        if (proc_is_running(pids->ids[i]))
            return true;
    return false;
}

int sampler_hotplug_fd(const Sampler *sampler)
{
    return sampler->hotplug;
}

/* Records were missed, so what the host knows of any process may be out of date. */
static void describe_again(Sampler *sampler)
{
    AUTO_PIDS pids = has_flag(sampler, RECORD_ALL_PROCESSES) ? proc_processes()
                                                             : tracker_processes(sampler->tracker);
    /* The newest are the likeliest to have changed. */
    for (size_t i = pids.count; i-- > 0;)
        tracker_describe_process(sampler->tracker, pids.ids[i], clock_now_ns());
}

bool sampler_check_targets(Sampler *sampler)
{
    for (char uevent; recv(sampler->hotplug, &uevent, sizeof uevent, 0) > 0;)
        continue;
    const uint32_t attached = events_target_count(sampler->events);
    Failure failure;
    if (has_flag(sampler, RECORD_ALL_PROCESSES) && !events_attach_cpus(sampler->events, &failure))
        outbox_send_notice(
            sampler->agent->outbox,
            path_format("a CPU that came on line is not sampled: %s", failure.text).text);
    const uint64_t lost = tracker_lost_records(sampler->tracker);
    if ((lost > sampler->lost_records || events_target_count(sampler->events) > attached) &&
        !has_flag(sampler, RECORD_COUNT_ONLY))
        describe_again(sampler);
    sampler->lost_records = lost;
    return !sampler->followed.count || any_running(&sampler->processes) ||
           any_running(&sampler->threads);
}

void sampler_send_reader_stats(Sampler *sampler)
{
    AUTO_BUFFER all = {0};
    for (size_t i = 0; i < sampler->reader_count; i++) {
        const WireReaderStats stats = reader_stats(sampler->readers[i]);
        buffer_put(&all, &stats, sizeof stats);
    }
    outbox_send(sampler->agent->outbox, WIRE_READER_STATS, all.data, all.size);
}

void sampler_finish(Sampler *sampler, WireOutcome *outcome, Buffer *counts)
{
    events_enable(sampler->events, false);
    sampler->running = false;
    uint64_t reported_lost = 0;
    for (size_t i = 0; i < sampler->reader_count; i++) {
        const ReaderLoss loss = reader_finish(sampler->readers[i]);
        outcome->shortened_stacks += loss.shortened_stacks;
        reported_lost += loss.ring_lost;
    }
    uint64_t lost = 0;
    const RecordRequest *request = sampler->request;
    for (uint32_t index = 0; index <= request->events[request->options.event_count - 1].index;
         index++) {
        const EventTotal total = events_total(sampler->events, index);
        buffer_put(counts, &total.count, sizeof total.count);
        lost += total.lost;
    }
    if (lost > reported_lost && sampler->reader_count)
        reader_send_ring_loss(sampler->readers[0], lost - reported_lost);
    outcome->lost_process_records = tracker_lost_records(sampler->tracker);
    sampler_send_reader_stats(sampler);
}
