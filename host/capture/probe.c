#include "host/capture/probe.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "host/device/android.h"
#include "proto/records.h"

enum {
    READ_FORMAT_LOST = 1 << 4
}; /* Linux 6.0 */

int probe_attr(const Probe *probe, const struct perf_event_attr *attr, const CpuSet *cpus)
{
    const CpuSet *online = &session_info(probe->session)->online;
    int cpu = cpuset_next(online, 0);
    while (cpu >= 0 &&
           ((cpus && !cpuset_has(cpus, cpu)) || (probe->cpus && !cpuset_has(probe->cpus, cpu))))
        cpu = cpuset_next(online, cpu + 1);
    if (cpu < 0)
        return 0;
    const WireProbe wire = {wire_attr_pack(attr), probe->all_processes ? -1 : 0, cpu};
    AUTO_BUFFER request = {0};
    buffer_put(&request, &wire, sizeof wire);
    if (session_request(probe->session, WIRE_PROBE_EVENT, &request, NULL, NULL, NULL))
        return 0;
    const int number = session_last_failure(probe->session).error_number;
    return session_state(probe->session) == SESSION_ALIVE && number ? number : ENOTCONN;
}

static int probe_variants(const Probe *probe, const Event *event)
{
    int result = 0;
    for (unsigned i = 0; i < event->variants->len && !result; i++) {
        const struct perf_event_attr attr = event_attr(event, i);
        result = probe_attr(probe, &attr, &event_variant(event, i)->cpus);
    }
    return result;
}

int probe_event(const Probe *probe, Event *event)
{
    struct perf_event_attr *attr = &event->attr;
    /* Newer kernels refuse a kernel chain to users even on an event that never fires there. */
    attr->exclude_callchain_kernel = attr->exclude_kernel;
    const int result = probe_variants(probe, event);
    if ((result != EACCES && result != EPERM) || event->has_levels || event->trace_format)
        return result;
    attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = 1;
    const int in_user_space = probe_variants(probe, event);
    if (!in_user_space) {
        g_autofree char *plain = event->name;
        event->name = g_strconcat(plain, g_str_has_suffix(plain, "/") ? "u" : ":u", NULL);
    }
    return in_user_space;
}

bool probe_tracker(const Probe *probe, struct perf_event_attr *tracker, GError **error)
{
    *tracker = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_period = 1,
        .sample_type = RECORDS_SAMPLE_TYPE,
        .read_format =
            PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | READ_FORMAT_LOST,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .mmap = 1,
        .mmap2 = 1,
        .build_id = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    /* The newest features go first. */
    int result = probe_attr(probe, tracker, NULL);
    if (result == EINVAL) {
        tracker->read_format &= ~(uint64_t)READ_FORMAT_LOST;
        result = probe_attr(probe, tracker, NULL);
    }
    if (result == EINVAL) {
        tracker->build_id = 0;
        result = probe_attr(probe, tracker, NULL);
    }
    if (result)
        probe_explain(probe, "any event", tracker, result, error);
    return !result;
}

static char *explain_denial(const Probe *probe, const struct perf_event_attr *attr)
{
    g_autofree char *text =
        session_read_value(probe->session, "/proc/sys/kernel/perf_event_paranoid");
    const long needed = attr->type == PERF_TYPE_TRACEPOINT ? -1
                        : probe->all_processes             ? 0
                        : !attr->exclude_kernel            ? 1
                                                           : 2;
    const bool is_root = session_info(probe->session)->numbers.uid == 0;
    if (!is_root && session_info(probe->session)->android_api)
        return android_explain_denial(probe->session, needed < 1);
    if (text && strtol(text, NULL, 10) > needed && !is_root)
        return g_strdup_printf("kernel.perf_event_paranoid is %s, and this needs %ld or less; use "
                               "--root, or run 'sysctl kernel.perf_event_paranoid=%ld' there",
                               text, needed, needed);
    return g_strdup_printf(
        "permission denied, with kernel.perf_event_paranoid at %s; %s",
        text ? text : "an unknown value",
        is_root ? "a security policy forbids it (a container needs CAP_PERFMON and CAP_SYS_PTRACE)"
                : "the process is another user's, or a security policy forbids it; use --root");
}

static char *explain(const Probe *probe, const struct perf_event_attr *attr, int error_number)
{
    const bool branches = attr->sample_type & PERF_SAMPLE_BRANCH_STACK;
    switch (error_number) {
    case EACCES:
    case EPERM:
        return explain_denial(probe, attr);
    case ENOSYS:
        return g_strdup("the kernel has no perf events; build it with CONFIG_PERF_EVENTS");
    case EMFILE:
    case ENFILE:
        return g_strdup("too many open files; raise 'ulimit -n' there, or use -a, or fewer events");
    case EBUSY:
        return g_strdup("another tool holds the PMU; stop it first");
    case ENOTCONN:
        return g_strdup("the connection to the device was lost");
    case ENOENT:
    case ENODEV:
    case ENXIO:
    case EOPNOTSUPP:
        return g_strdup(
            branches ? "the CPU cannot record branches (LBR); use --call-graph dwarf, without -b"
                     : "the device has no PMU that supports it, as is usual in a virtual "
                       "machine; use -e cpu-clock, or see 'devprof list'");
    default:
        return g_strdup_printf(
            "%s; the kernel rejects these settings. A group must fit the counters, "
            "some PMUs only count or need -a, and Linux must be 4.4 or later",
            g_strerror(error_number));
    }
}

void probe_explain(const Probe *probe, const char *event_name, const struct perf_event_attr *attr,
                   int error_number, GError **error)
{
    g_autofree char *why = explain(probe, attr, error_number);
    error_set(error, error_number == ENOTCONN ? STATUS_NO_DEVICE : STATUS_REFUSED,
              "cannot open %s: %s", event_name, why);
}
