#include "host/capture/counting.h"

#include <math.h>

#include "host/capture/event_parser.h"
#include "host/capture/pmu.h"
#include "host/capture/probe.h"

#define DEFAULT_EVENTS                                                                             \
    "task-clock,context-switches,cpu-migrations,page-faults,cycles,instructions,branches,"         \
    "branch-misses"

static void counter_clear(void *item)
{
    Counter *counter = item;
    g_free(counter->name);
    g_array_unref(counter->values);
}

void counts_clear(Counts *counts)
{
    g_clear_pointer(&counts->counters, g_array_unref);
    g_clear_pointer(&counts->elapsed_seconds, g_array_unref);
}

/* Switches and migrations happen in the kernel, so a count in user space alone would be a false 0.
 */
static bool needs_kernel(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                attr->config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

/* Moves the events that open from `wanted` to `opened`, with a counter for each wanted one. */
static bool choose_events(const Probe *probe, GPtrArray *wanted, bool optional, GPtrArray *opened,
                          GArray *counters, GError **error)
{
    while (wanted->len) {
        g_autoptr(Event) event = g_ptr_array_steal_index(wanted, 0);
        event->attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        event->attr.freq = 0;
        event->attr.sample_period = 0;
        const struct perf_event_attr attr = event_attr(event, 0);
        event->has_levels |= needs_kernel(&attr);
        const int refusal = probe_event(probe, event);
        if (refusal && (!optional || !counters->len)) {
            probe_explain(probe, event->name, &attr, refusal, error);
            return false;
        }
        const Counter counter = {.name = g_strdup(event->name),
                                 .is_time = attr.type == PERF_TYPE_SOFTWARE &&
                                            attr.config <= PERF_COUNT_SW_TASK_CLOCK,
                                 .supported = !refusal,
                                 .values = g_array_new(FALSE, FALSE, sizeof(double))};
        g_array_append_val(counters, counter);
        if (!refusal)
            g_ptr_array_add(opened, g_steal_pointer(&event));
    }
    return true;
}

static bool plan_events(Session *session, char **names, RunPlan *plan, Counts *counts,
                        GError **error)
{
    const RunTarget *target = plan->target;
    g_autofree char *list = names ? g_strjoinv(",", names) : g_strdup(DEFAULT_EVENTS);
    g_autoptr(GPtrArray) wanted = event_list_new();
    const Probe probe = {session, target->all_processes, target->has_cpus ? &target->cpus : NULL};
    if (!run_target_check(target, session, error) || !events_parse(session, list, wanted, error) ||
        !choose_events(&probe, wanted, !names, plan->events, counts->counters, error))
        return false;
    /* A dummy never waits for a counter, so its running time is all that the others could have had.
     */
    if (!events_parse(session, "dummy:u", plan->events, error))
        return false;
    Event *clock = plan->events->pdata[plan->events->len - 1];
    clock->attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    const bool any_cpu = !target->all_processes && !target->has_cpus && !pmu_cores_differ(session);
    plan->options.flags = RECORD_COUNT_ONLY | (any_cpu ? RECORD_ANY_CPU : 0);
    return true;
}

void counter_add_run(Counter *counter, const WireCount *count, uint64_t possible_ns)
{
    if (possible_ns && !count->running_ns)
        return;
    /* Events are enabled one after another, so their times differ a little even without turns. */
    const bool took_turns =
        count->running_ns < count->enabled_ns && count->running_ns < possible_ns;
    const double share = took_turns ? (double)count->running_ns / (double)possible_ns : 1;
    const double value = (double)count->value / share;
    g_array_append_val(counter->values, value);
    counter->running_percent += (100 * share - counter->running_percent) / counter->values->len;
}

static bool covers_every_cpu(const Event *event, const CpuSet *online)
{
    CPUSET_FOR_EACH(cpu, online)
    {
        bool covered = false;
        for (unsigned i = 0; i < event->variants->len; i++)
            covered |= cpuset_has(&event_variant(event, i)->cpus, cpu);
        if (!covered)
            return false;
    }
    return true;
}

static void add_run(Counts *counts, const RunPlan *plan, const RunResult *result,
                    const CpuSet *online)
{
    const WireCount *clock = &g_array_index(result->counts, WireCount, result->counts->len - 1);
    guint opened = 0;
    for (guint i = 0; i < counts->counters->len; i++) {
        Counter *counter = &g_array_index(counts->counters, Counter, i);
        if (!counter->supported)
            continue;
        const WireCount *count = &g_array_index(result->counts, WireCount, opened);
        /* An event of some CPUs only says nothing about the time spent on the others. */
        const bool everywhere = covers_every_cpu(plan->events->pdata[opened++], online);
        const uint64_t own_ns = plan->target->all_processes ? count->enabled_ns : count->running_ns;
        counter_add_run(counter, count, everywhere ? clock->running_ns : own_ns);
    }
    const double seconds = (double)result->outcome.elapsed_ns / 1e9;
    g_array_append_val(counts->elapsed_seconds, seconds);
    counts->output_ends_mid_line = result->output_ends_mid_line;
}

bool counting_run(Session *session, char **events, const RunTarget *target, uint64_t repeats,
                  const RunUser *user, Counts *counts, GError **error)
{
    counts->counters = g_array_new(FALSE, FALSE, sizeof(Counter));
    g_array_set_clear_func(counts->counters, counter_clear);
    counts->elapsed_seconds = g_array_new(FALSE, FALSE, sizeof(double));
    g_autoptr(GPtrArray) opened = event_list_new();
    RunPlan plan = {.target = target, .events = opened};
    if (!plan_events(session, events, &plan, counts, error))
        return false;
    for (uint64_t run = 0; run < repeats; run++) {
        g_auto(RunResult) result = {0};
        if (!run_on_device(session, &plan, user, &(RunHooks){0}, &result, error))
            return false;
        /* A run that was cut short would drag the mean of whole ones down. */
        if (run == 0 || !result.interrupted)
            add_run(counts, &plan, &result, &session_info(session)->online);
        if (!run_check_commands(target, &result, error))
            return false;
        if (result.interrupted)
            break;
    }
    return true;
}

Spread spread_of(const GArray *values)
{
    Spread spread = {0};
    for (guint i = 0; i < values->len; i++)
        spread.mean += g_array_index(values, double, i) / values->len;
    double squares = 0;
    for (guint i = 0; i < values->len; i++)
        squares += pow(g_array_index(values, double, i) - spread.mean, 2);
    spread.deviation = values->len > 1 ? sqrt(squares / (values->len - 1)) : 0;
    return spread;
}
