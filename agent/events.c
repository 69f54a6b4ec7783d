#include "agent/events.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/system.h"
#include "agent/trace_ring.h"
#include "proto/intmap.h"
#include "proto/memory.h"

enum {
    TRACKER_INDEX = RECORD_MAX_EVENTS,
    MAX_TRACKER_RING = 256 << 10,
    MIN_AUX_BYTES = 128 << 10,
};

typedef struct {
    int tid;         /* -1: all */
    int cpu;         /* -1: any */
    uint32_t target; /* sites of one thread share a number */
} Site;

typedef struct {
    int fd;
    uint32_t index;
    uint32_t target;
    bool leads;
} OpenEvent;

struct Events {
    const RecordRequest *request;
    EventsSetup setup;
    CpuSet present;
    bool enabled;
    uint32_t target_count;
    OpenEvent *open;
    size_t open_count;
    IntMap rings; /* to a Ring, from ring_key */
    uint64_t cpu_generations[CPUSET_MAX];
    pthread_mutex_t ids_lock;
    IntMap ids; /* to the event index + 1 */
};

int event_open(struct perf_event_attr *attr, int pid, int cpu, int group)
{
    return (int)syscall(SYS_perf_event_open, attr, pid, cpu, group, PERF_FLAG_FD_CLOEXEC);
}

static CpuSet read_cpus(const char *which)
{
    AUTO_BUFFER text = {0};
    CpuSet cpus;
    if (!file_read_line(path_format("/sys/devices/system/cpu/%s", which).text, &text) ||
        !cpuset_parse(&cpus, buffer_text(&text)))
        cpuset_parse(&cpus, path_format("0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1).text);
    return cpus;
}

Events *events_new(const RecordRequest *request, const EventsSetup *setup)
{
    Events *events = memory_zeroed(1, sizeof *events);
    events->request = request;
    events->setup = *setup;
    events->enabled = setup->start_on_exec;
    events->present = read_cpus("present");
    pthread_mutex_init(&events->ids_lock, NULL);
    return events;
}

void events_free(Events *events)
{
    for (size_t i = 0; i < events->rings.capacity; i++) {
        Ring *ring = (Ring *)(uintptr_t)events->rings.slots[i].value;
        if (ring)
            ring_unmap(ring);
        free(ring);
    }
    while (events->open_count)
        close(events->open[--events->open_count].fd);
    intmap_clear(&events->rings);
    intmap_clear(&events->ids);
    free(events->open);
    free(events);
}

static bool has_flag(const Events *events, RecordFlag flag)
{
    return events->request->options.flags & flag;
}

static uint64_t ring_key(const Site *site, bool is_trackers)
{
    const uint64_t owner = site->cpu >= 0 ? (uint64_t)site->cpu : CPUSET_MAX + (uint64_t)site->tid;
    return owner << 1 | is_trackers;
}

static size_t ring_size(const Events *events, bool is_trackers)
{
    const size_t quarter = events->setup.ring_bytes / 4;
    if (!is_trackers)
        return events->setup.ring_bytes;
    if (quarter < (size_t)getpagesize())
        return (size_t)getpagesize();
    return quarter < MAX_TRACKER_RING ? quarter : MAX_TRACKER_RING;
}

static bool map_trace_area(const Events *events, const Site *site, Ring *ring, Failure *failure)
{
    const bool is_threads = site->cpu < 0;
    const AuxtraceBody owner = {.buffer = is_threads ? site->target : (uint32_t)site->cpu,
                                .tid = is_threads ? site->tid : -1,
                                .cpu = site->cpu};
    uint32_t size = events->request->options.aux_bytes;
    for (; !trace_ring_map(ring, size, owner); size /= 2)
        if (has_flag(events, RECORD_EXACT_AUX) || size <= MIN_AUX_BYTES)
            return FAILED(failure, CAUSE_OTHER,
                          "cannot map an AUX buffer of %u KiB (it needs a free sink, and locked "
                          "memory: lower --aux-buffer-size, or use --root)",
                          size >> 10);
    return true;
}

static bool connect_to_ring(Events *events, const Site *site, int fd, bool is_trackers,
                            Failure *failure)
{
    const uint64_t key = ring_key(site, is_trackers);
    const Ring *shared = (const Ring *)(uintptr_t)intmap_get(&events->rings, key);
    if (shared)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, shared->fd) == 0 ||
               FAILED(failure, CAUSE_OTHER, "cannot share a ring between events");
    Ring mapped;
    if (!ring_map(&mapped, fd, ring_size(events, is_trackers))) {
        failure_set(failure, errno == EPERM || errno == ENOMEM ? CAUSE_LOCKED_MEMORY : CAUSE_OTHER,
                    "cannot map rings of %u KiB", (unsigned)events->setup.ring_bytes >> 10);
        struct rlimit limit;
        getrlimit(RLIMIT_MEMLOCK, &limit);
        failure->error.subject = (uint32_t)(limit.rlim_cur >> 10);
        return false;
    }
    if (!is_trackers && events->request->options.aux_bytes &&
        !map_trace_area(events, site, &mapped, failure)) {
        ring_unmap(&mapped);
        return false;
    }
    Ring *ring = memory_zeroed(1, sizeof *ring);
    *ring = mapped;
    intmap_put(&events->rings, key, (uintptr_t)ring);
    events->setup.ring_added(events->setup.context, ring, is_trackers);
    return true;
}

static void note_id(Events *events, int fd, uint32_t index)
{
    uint64_t id = 0;
    syscall(SYS_ioctl, fd, PERF_EVENT_IOC_ID, &id);
    pthread_mutex_lock(&events->ids_lock);
    intmap_put(&events->ids, id, index + 1);
    pthread_mutex_unlock(&events->ids_lock);
}

/* `*fd` is -1 without a failure when the thread has gone or the CPU is off line. */
static bool open_at_site(Events *events, const Site *site, struct perf_event_attr *attr,
                         uint32_t index, int group, int *fd, Failure *failure)
{
    const bool is_tracker = index == TRACKER_INDEX;
    attr->watermark = 1;
    attr->wakeup_watermark = is_tracker ? 1 : events->setup.ring_bytes / 4;
    *fd = event_open(attr, site->tid, site->cpu, group);
    if (*fd < 0) {
        failure_set(failure, CAUSE_EVENT, "perf_event_open");
        failure->error.subject = is_tracker ? 0 : index;
        const CpuSet online = read_cpus("online");
        return failure->error.error_number == ESRCH ||
               (site->cpu >= 0 && !cpuset_has(&online, site->cpu));
    }
    ARRAY_PUSH(events->open, events->open_count) = (OpenEvent){*fd, index, site->target, group < 0};
    if (has_flag(events, RECORD_COUNT_ONLY))
        return true;
    if (!is_tracker)
        note_id(events, *fd, index);
    const char *filters = events->request->trace_filters;
    if (!is_tracker && *filters && syscall(SYS_ioctl, *fd, PERF_EVENT_IOC_SET_FILTER, filters) != 0)
        return FAILED(failure, CAUSE_OTHER, "the kernel refuses the address filter '%s'", filters);
    return connect_to_ring(events, site, *fd, is_tracker, failure);
}

static bool open_tracker(Events *events, const Site *site, Failure *failure)
{
    struct perf_event_attr attr = wire_attr_unpack(&events->request->options.tracker);
    attr.inherit = site->tid >= 0;
    int fd;
    return has_flag(events, RECORD_COUNT_ONLY) ||
           open_at_site(events, site, &attr, TRACKER_INDEX, -1, &fd, failure);
}

static bool open_sampled(Events *events, const Site *site, Failure *failure)
{
    int leader = -1;
    for (uint32_t i = 0; i < events->request->options.event_count; i++) {
        const WireEvent *event = &events->request->events[i];
        if (!event->joins_group && (i == 0 || event[-1].index != event->index))
            leader = -1;
        if (site->cpu >= 0 && !cpuset_has(&event->cpus, site->cpu))
            continue;
        const int group = event->joins_group ? leader : -1;
        struct perf_event_attr attr = wire_attr_unpack(&event->attr);
        attr.inherit = site->tid >= 0 && !has_flag(events, RECORD_NO_INHERIT);
        attr.disabled = group < 0;
        attr.enable_on_exec = group < 0 && events->setup.start_on_exec;
        if (attr.sample_stack_user > events->setup.dump_bytes)
            attr.sample_stack_user = events->setup.dump_bytes;
        int fd;
        if (!open_at_site(events, site, &attr, event->index, group, &fd, failure))
            return false;
        if (!event->joins_group)
            leader = fd;
    }
    return true;
}

bool events_attach_thread(Events *events, int tid, bool sampled, Failure *failure)
{
    Site site = {tid, -1, events->target_count++};
    const bool any_cpu = has_flag(events, RECORD_ANY_CPU);
    /* Trackers first: a thread forked from here on is reported, and so never attached twice. */
    CPUSET_FOR_EACH(cpu, &events->present)
    {
        if (!open_tracker(events, &(Site){tid, cpu, site.target}, failure))
            return false;
    }
    if (!sampled || any_cpu)
        return !sampled || open_sampled(events, &site, failure);
    CPUSET_FOR_EACH(cpu, &events->present)
    {
        site.cpu = cpu;
        if (!open_sampled(events, &site, failure))
            return false;
    }
    return true;
}

static void switch_from(const Events *events, size_t first, bool enabled)
{
    for (size_t i = first; i < events->open_count; i++)
        if (events->open[i].leads && events->open[i].index != TRACKER_INDEX)
            ioctl(events->open[i].fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* The topology folder is made anew each time its CPU comes up, which shows even a brief absence. */
static uint64_t cpu_generation(int cpu)
{
    struct stat status = {0};
    stat(path_format("/sys/devices/system/cpu/cpu%d/topology", cpu).text, &status);
    return (uint64_t)status.st_ino + 1;
}

bool events_attach_cpus(Events *events, Failure *failure)
{
    const CpuSet online = read_cpus("online");
    const size_t first_new = events->open_count;
    CPUSET_FOR_EACH(cpu, &events->present)
    {
        const uint64_t generation = cpuset_has(&online, cpu) ? cpu_generation(cpu) : 0;
        const bool came_up = generation && generation != events->cpu_generations[cpu];
        events->cpu_generations[cpu] = generation;
        if (!came_up)
            continue;
        const Site site = {-1, cpu, events->target_count++};
        if (!open_tracker(events, &site, failure) || !open_sampled(events, &site, failure))
            return false;
    }
    if (events->enabled)
        switch_from(events, first_new, true);
    return true;
}

uint32_t events_target_count(const Events *events)
{
    return events->target_count;
}

void events_enable(Events *events, bool enabled)
{
    events->enabled = enabled;
    switch_from(events, 0, enabled);
}

void events_flush_trace(Events *events)
{
    if (!events->enabled)
        return;
    /* CPUs share an ETR, which stops only with the last of them. */
    if (has_flag(events, RECORD_STOP_TO_FLUSH))
        switch_from(events, 0, false);
    switch_from(events, 0, true);
}

uint32_t events_index_of(Events *events, uint64_t id)
{
    if (events->request->options.event_count == 1)
        return 0;
    pthread_mutex_lock(&events->ids_lock);
    const uint64_t value = intmap_get(&events->ids, id);
    pthread_mutex_unlock(&events->ids_lock);
    return value ? (uint32_t)value - 1 : 0;
}

EventTotal events_total(const Events *events, uint32_t index)
{
    EventTotal total = {0};
    /* A thread's event is enabled on every CPU at once, so that time counts once for each target.
     */
    uint64_t *enabled = memory_zeroed(events->target_count, sizeof *enabled);
    for (const OpenEvent *open = events->open; open < events->open + events->open_count; open++) {
        EventTotal part = {0}; /* the layout of the read_format that the host asks for */
        if (open->index != index || read(open->fd, &part, sizeof part) <= 0)
            continue;
        total.count.value += part.count.value;
        total.count.running_ns += part.count.running_ns;
        total.lost += part.lost;
        if (part.count.enabled_ns > enabled[open->target]) {
            total.count.enabled_ns += part.count.enabled_ns - enabled[open->target];
            enabled[open->target] = part.count.enabled_ns;
        }
    }
    free(enabled);
    return total;
}
