#include "agent/collect_provider.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/android.h"
#include "agent/collect_trace.h"
#include "agent/events.h"
#include "proto/coresight.h"
#include "proto/memory.h"

static bool read_request(const CollectConfig *config, RecordRequest *request, Buffer *storage,
                         Failure *failure)
{
    errno = 0;
    return collect_config_request(config, request, storage) ||
           FAILED(failure, CAUSE_OTHER, "the configuration is damaged; run 'collect start' again");
}

static bool event_opens(const CollectConfig *config, const RecordRequest *request, Failure *failure)
{
    struct perf_event_attr attr = wire_attr_unpack(&request->events[0].attr);
    attr.disabled = 1;
    AUTO_FD fd = event_open(&attr, 0, -1, -1);
    /* Only a trace lifts Android's lock. */
    return fd >= 0 || (errno == EACCES && android_needed_state()) ||
           FAILED(failure, CAUSE_OTHER, "%s does not open", config->event_name);
}

static bool always_supported(Failure *failure)
{
    (void)failure;
    return true;
}

static bool sampling_is_ready(const CollectConfig *config, Failure *failure)
{
    AUTO_BUFFER storage = {0};
    RecordRequest request;
    return read_request(config, &request, &storage, failure) &&
           event_opens(config, &request, failure);
}

static bool sampling_trace(const TraceOrder *order, Failure *failure)
{
    AUTO_BUFFER storage = {0};
    RecordRequest request;
    return read_request(&order->store->config, &request, &storage, failure) &&
           trace_to_store(order, &request, (Cursor){0}, failure);
}

static bool etm_reaches(CoresightState state, CoresightProbe *probe, Failure *failure)
{
    coresight_probe("/sys", probe);
    errno = 0;
    return probe->state >= state || FAILED(failure, CAUSE_OTHER, "CoreSight: %s", probe->reason);
}

static bool etm_is_supported(Failure *failure)
{
    CoresightProbe probe;
    return etm_reaches(CORESIGHT_NOT_READY, &probe, failure);
}

typedef struct {
    CoresightProbe probe;
    WireEvent event;
    RecordRequest request;
} EtmPlan;

/* The PMU's number and the sink are known only once the devices have appeared in this boot, so the
 * host's request leaves them open. */
static bool etm_plan(const CollectConfig *config, EtmPlan *plan, Buffer *storage, Failure *failure)
{
    if (!etm_reaches(CORESIGHT_READY, &plan->probe, failure) ||
        !read_request(config, &plan->request, storage, failure))
        return false;
    plan->event = plan->request.events[0];
    struct perf_event_attr attr = wire_attr_unpack(&plan->event.attr);
    attr.type = plan->probe.pmu_type;
    attr.config = plan->probe.config;
    attr.config2 = plan->probe.sink;
    plan->event.attr = wire_attr_pack(&attr);
    plan->request.events = &plan->event;
    WireRecordOptions *options = &plan->request.options;
    options->event_count = 1;
    options->aux_bytes = CORESIGHT_DEFAULT_AUX_BYTES;
    options->flush_ms = CORESIGHT_DEFAULT_FLUSH_MS;
    options->flags |= plan->probe.sink ? RECORD_STOP_TO_FLUSH : 0;
    return true;
}

static bool etm_is_ready(const CollectConfig *config, Failure *failure)
{
    AUTO_BUFFER storage = {0};
    EtmPlan plan;
    return etm_plan(config, &plan, &storage, failure) &&
           event_opens(config, &plan.request, failure);
}

static bool etm_trace(const TraceOrder *order, Failure *failure)
{
    AUTO_BUFFER storage = {0};
    EtmPlan plan;
    if (!etm_plan(&order->store->config, &plan, &storage, failure))
        return false;
    const size_t size =
        offsetof(CoresightProbe, units) + plan.probe.unit_count * sizeof(CoresightUnit);
    return trace_to_store(order, &plan.request, cursor_over(&plan.probe, size), failure);
}

static bool logging_is_ready(const CollectConfig *config, Failure *failure)
{
    (void)config;
    (void)failure;
    return true;
}

/* The line that every run gets in the log is all that it is for. */
static bool logging_trace(const TraceOrder *order, Failure *failure)
{
    (void)order;
    (void)failure;
    return true;
}

static const Provider providers[] = {
    {COLLECT_PROVIDER_ETM, etm_is_supported, etm_is_ready, etm_trace, "traced"},
    {"sampling", always_supported, sampling_is_ready, sampling_trace, "recorded"},
    {"logging", always_supported, logging_is_ready, logging_trace, "requested"},
};

const Provider *provider_find(const char *name, Failure *failure)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++)
        if (strcmp(providers[i].name, name) == 0)
            return &providers[i];
    errno = 0;
    failure_set(failure, CAUSE_OTHER, "there is no provider '%s'", name);
    return NULL;
}

const Provider *provider_best(void)
{
    const Provider *provider = providers;
    for (Failure ignored; !provider->is_supported(&ignored);)
        provider++;
    return provider;
}

bool provider_is_ready(const Store *store, Failure *failure)
{
    const Provider *provider = provider_find(store->config.provider, failure);
    return provider && provider->is_ready(&store->config, failure);
}

/* The child's memory, threads and descriptors all go with it, so the collector stays small. */
static bool trace_in_child(const Provider *provider, const TraceOrder *order, Failure *failure)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAILED(failure, CAUSE_OTHER, "cannot make a pipe");
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_NAME, "devprof-agent");
        if (provider->trace(order, failure))
            _exit(EXIT_SUCCESS);
        fd_write_all(ends[1], failure, sizeof *failure);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    AUTO_FD news = ends[0];
    if (child < 0)
        return FAILED(failure, CAUSE_OTHER, "cannot fork");
    const bool is_explained = read(news, failure, sizeof *failure) == sizeof *failure;
    int status = -1;
    waitpid(child, &status, 0);
    errno = 0;
    if (status && !is_explained)
        failure_set(failure, CAUSE_OTHER, "the trace was killed, or found the disk full");
    return !status;
}

bool provider_run(const TraceOrder *order, Failure *outcome)
{
    const Store *store = order->store;
    AUTO_FD lock = store_lock(store);
    store_tidy(store);
    const Provider *provider = provider_find(store->config.provider, outcome);
    const bool traced = provider && provider->is_ready(&store->config, outcome) &&
                        store_room(store, outcome) > 0 && trace_in_child(provider, order, outcome);
    errno = 0;
    if (traced)
        failure_set(outcome, CAUSE_OTHER, "%s", provider->success);
    else
        store_room(store, outcome); /* a trace that ran into the limit cannot tell so itself */
    store_tidy(store);
    store_log(store, order->tag, outcome->text);
    return traced;
}
