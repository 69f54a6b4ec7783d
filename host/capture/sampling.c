#include "host/capture/sampling.h"

#include <errno.h>
#include <inttypes.h>

#include "host/base/arch.h"
#include "host/capture/coresight.h"
#include "host/capture/event_parser.h"
#include "host/capture/pmu.h"
#include "host/capture/probe.h"
#include "proto/records.h"

/* Linux 4.5 */
#define BARE_BRANCHES (PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS)

enum {
    DEFAULT_FREQUENCY = 1000,
    GUESSED_RATE = 8000,       /* of an event that fires every so many counts */
    RING_SECONDS_INVERSE = 16, /* a ring holds a sixteenth of a second */
    PLAIN_SAMPLE_BYTES = 1024,
    MIN_RING_BYTES = 512 << 10,
    MAX_RING_BYTES = 32 << 20,
    MAX_TOTAL_RING_BYTES = 128 << 20,
    MAX_CHOSEN_RING_BYTES = 1 << 30,
};

typedef struct {
    Probe probe;
    const Sampling *sampling;
    const Console *console;
    struct perf_event_attr tracker;
    uint64_t frequency;
} Planner;

/* The general registers, the stack pointer and the pc, by perf's numbers. */
static uint64_t unwind_registers(Arch arch)
{
    return arch == ARCH_X86_64 ? 0xff01ff : arch == ARCH_ARM64 ? (1ULL << 33) - 1 : 0xffff;
}

static void set_call_graph(const Planner *planner, struct perf_event_attr *attr, bool has_branches)
{
    const Sampling *sampling = planner->sampling;
    if (sampling->call_graph != CALL_GRAPH_NONE)
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (sampling->call_graph == CALL_GRAPH_DWARF) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user =
            unwind_registers(arch_from_machine(session_info(planner->probe.session)->machine));
        attr->sample_stack_user =
            sampling->dump_bytes ? (uint32_t)sampling->dump_bytes : MAX_DUMP_BYTES;
        attr->exclude_callchain_user = 1;
    }
    if (has_branches && sampling->call_graph == CALL_GRAPH_LBR)
        attr->branch_sample_type =
            PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK | BARE_BRANCHES;
    else if (has_branches && sampling->branches)
        attr->branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
    if (attr->branch_sample_type)
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
}

static void configure(const Planner *planner, Event *event)
{
    const Sampling *sampling = planner->sampling;
    struct perf_event_attr *attr = &event->attr;
    attr->sample_type = RECORDS_SAMPLE_TYPE | (event->trace_format ? PERF_SAMPLE_RAW : 0);
    attr->read_format = planner->tracker.read_format;
    attr->sample_id_all = attr->use_clockid = 1;
    attr->clockid = planner->tracker.clockid;
    if (event->trace) {
        attr->sample_period = 1;
        return;
    }
    if (!attr->sample_period) {
        attr->freq = !sampling->period && (sampling->frequency || !event->trace_format);
        attr->sample_period = attr->freq ? planner->frequency : MAX(sampling->period, 1);
    }
    set_call_graph(planner, attr, !attr->context_switch);
}

static bool settle(const Planner *planner, Event *event, GError **error)
{
    configure(planner, event);
    int result = probe_event(&planner->probe, event);
    if (result == EINVAL && (event->attr.branch_sample_type & BARE_BRANCHES)) {
        event->attr.branch_sample_type &= ~(uint64_t)BARE_BRANCHES;
        result = probe_event(&planner->probe, event);
    }
    if (result) {
        const struct perf_event_attr attr = event_attr(event, 0);
        probe_explain(&planner->probe, event->name, &attr, result, error);
    }
    return !result;
}

static bool add_named(const Planner *planner, const char *names, GPtrArray *events, GError **error)
{
    const guint first = events->len;
    if (!events_parse(planner->probe.session, names, events, error))
        return false;
    for (guint i = first; i < events->len; i++)
        if (!settle(planner, events->pdata[i], error))
            return false;
    return true;
}

static bool add_default(const Planner *planner, GPtrArray *events, GError **error)
{
    const Sampling *sampling = planner->sampling;
    const bool needs_hardware = sampling->branches || sampling->call_graph == CALL_GRAPH_LBR;
    /* Time blocked is only comparable with time running. */
    if (sampling->off_cpu && !needs_hardware)
        return add_named(planner, "cpu-clock", events, error);
    const bool opened = add_named(planner, "cycles", events, needs_hardware ? error : NULL);
    if (opened || needs_hardware)
        return opened;
    g_ptr_array_set_size(events, 0);
    if (!add_named(planner, "cpu-clock", events, error))
        return false;
    console_notice(planner->console, "the device cannot sample cycles; sampling cpu-clock instead");
    return true;
}

static bool add_off_cpu(const Planner *planner, GPtrArray *events, GError **error)
{
    Event *event = event_new("off-cpu");
    g_ptr_array_add(events, event);
    event_add_variant(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
    event->has_levels = true; /* switches happen in the kernel, so user space alone sees none */
    event->attr.sample_period = 1;
    event->attr.context_switch = 1;
    return settle(planner, event, error);
}

static uint64_t allowed_frequency(const Planner *planner)
{
    const uint64_t wanted =
        planner->sampling->frequency ? planner->sampling->frequency : DEFAULT_FREQUENCY;
    g_autofree char *text =
        session_read_value(planner->probe.session, "/proc/sys/kernel/perf_event_max_sample_rate");
    const uint64_t limit = text ? g_ascii_strtoull(text, NULL, 10) : 0;
    if (!limit || wanted <= limit || planner->sampling->period)
        return wanted;
    console_notice(planner->console,
                   "sampling at %" PRIu64 " Hz, the device's kernel.perf_event_max_sample_rate",
                   limit);
    return limit;
}

static void tell_of_user_space_only(const Planner *planner, const GPtrArray *events)
{
    const Event *first = events->pdata[0];
    if (first->has_levels || !first->attr.exclude_kernel)
        return;
    if (session_info(planner->probe.session)->android_api) {
        console_notice(planner->console,
                       "sampling user space only, as Android allows; --root adds the kernel");
        return;
    }
    g_autofree char *level =
        session_read_value(planner->probe.session, "/proc/sys/kernel/perf_event_paranoid");
    console_notice(
        planner->console,
        "sampling user space only (kernel.perf_event_paranoid is %s); --root adds the kernel",
        level ? level : "unknown");
}

static uint32_t power_of_two_above(uint64_t size)
{
    return 1U << g_bit_storage(size - 1);
}

static bool size_rings(const Planner *planner, const GPtrArray *events, WireRecordOptions *options,
                       GError **error)
{
    const Sampling *sampling = planner->sampling;
    const AgentInfo *info = session_info(planner->probe.session);
    const uint64_t page = info->numbers.page_size;
    const uint64_t sample_bytes =
        PLAIN_SAMPLE_BYTES + ((const Event *)events->pdata[0])->attr.sample_stack_user;
    const uint64_t chosen = sampling->ring_bytes + MIN(sampling->ring_pages, UINT32_MAX) * page;
    if (chosen > MAX_CHOSEN_RING_BYTES || (chosen && chosen < 2 * sample_bytes))
        return FAIL(error, STATUS_USAGE,
                    "-m must give between %" PRIu64 " KiB, for two samples, and 1 GiB",
                    (2 * sample_bytes + 1023) >> 10);
    if (chosen) {
        options->ring_bytes = power_of_two_above(MAX(chosen, page));
        options->flags |= RECORD_EXACT_RING;
        return true;
    }
    uint64_t rate = 0;
    for (guint i = 0; i < events->len; i++) {
        const struct perf_event_attr *attr = &((const Event *)events->pdata[i])->attr;
        rate += attr->freq ? MIN(attr->sample_freq, UINT32_MAX) : GUESSED_RATE;
    }
    const uint64_t share = MAX_TOTAL_RING_BYTES / cpuset_count(&info->online);
    const uint64_t wanted =
        MIN(rate * sample_bytes / RING_SECONDS_INVERSE, MIN(share, MAX_RING_BYTES));
    options->ring_bytes = power_of_two_above(MAX(wanted, MIN_RING_BYTES));
    return true;
}

static bool add_events(const Planner *planner, GPtrArray *events, GError **error)
{
    const Sampling *sampling = planner->sampling;
    for (char **names = sampling->events; names && *names; names++)
        if (!add_named(planner, *names, events, error))
            return false;
    return (events->len || add_default(planner, events, error)) &&
           (!sampling->off_cpu || add_off_cpu(planner, events, error));
}

bool sampling_plan(Session *session, const Sampling *sampling, const RunTarget *target,
                   const Console *console, RunPlan *plan, GError **error)
{
    Planner planner = {
        .probe = {session, target->all_processes, target->has_cpus ? &target->cpus : NULL},
        .sampling = sampling,
        .console = console};
    if (!run_target_check(target, session, error) ||
        !probe_tracker(&planner.probe, &planner.tracker, error))
        return false;
    planner.frequency = allowed_frequency(&planner);
    /* An event that follows its thread across CPUs would count on one kind of core only. */
    const bool any_cpu = sampling->per_thread && !target->has_cpus && !pmu_cores_differ(session);
    WireRecordOptions options = {
        .tracker = wire_attr_pack(&planner.tracker),
        .readers = sampling->readers,
        .flags = (sampling->raw_stacks ? RECORD_RAW_STACKS : 0) |
                 (sampling->dump_bytes ? RECORD_EXACT_DUMP : 0) |
                 (sampling->per_thread ? RECORD_NO_INHERIT : 0) | (any_cpu ? RECORD_ANY_CPU : 0),
    };
    g_autoptr(GPtrArray) events = event_list_new();
    if (!add_events(&planner, events, error) || !size_rings(&planner, events, &options, error))
        return false;
    tell_of_user_space_only(&planner, events);
    *plan = (RunPlan){target, g_steal_pointer(&events), options};
    return coresight_plan(session, sampling, plan, error);
}
