#include "host/capture/waiting.h"

#include "host/capture/coresight.h"
#include "proto/schedule.h"

enum {
    RETRY_US = 200000,
    US_PER_MS = 1000,
};

/* These have the status of an absent device, but waiting cures none, and a server may lock an
 * account after repeated logins. */
static bool is_lasting(const GError *failure)
{
    return error_status(failure) != STATUS_NO_DEVICE ||
           g_regex_match_simple(
               "refused the login|permission denied \\(|host key|choose one|leased",
               failure->message, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

Device *waiting_open_device(const Lease *lease, const LinkTarget *target, bool root,
                            const Console *console, GError **error)
{
    for (bool has_told = false;; has_told = true) {
        g_autoptr(GError) failure = NULL;
        Device *device = lease_open_device(lease, target, root, console, &failure);
        if (device)
            return device;
        if (is_lasting(failure)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        if (!has_told)
            console_notice(console, "waiting for the device: %s", failure->message);
        g_usleep(RETRY_US);
    }
}

typedef struct {
    Device *device;
    bool has_told;
    GError *failure;
} Waiter;

static uint64_t now_ms(void *context)
{
    (void)context;
    return (uint64_t)g_get_monotonic_time() / US_PER_MS;
}

/* Listening meanwhile takes the agent's pongs, and notices a lost link at once. */
static bool sleep_until(void *context, uint64_t time_ms)
{
    Waiter *waiter = context;
    WireFrame frame;
    for (uint64_t now; !waiter->failure && (now = now_ms(NULL)) < time_ms;)
        session_receive(waiter->device->session, (int)(time_ms - now), -1, &frame,
                        &waiter->failure);
    return !waiter->failure;
}

/* Without a driver there is nothing to wait for, and the recording will say so. */
static bool is_ready(void *context)
{
    Waiter *waiter = context;
    g_autofree CoresightProbe *probe = coresight_ask(waiter->device->session, &waiter->failure);
    if (!probe || probe->state != CORESIGHT_NOT_READY)
        return probe != NULL;
    g_autofree char *reason = coresight_describe(probe);
    if (!waiter->has_told)
        console_notice(waiter->device->console, "waiting: %s", reason);
    waiter->has_told = true;
    return false;
}

bool waiting_until_ready(Device *device, const Sampling *sampling, GError **error)
{
    bool needs_trace = false;
    for (char **names = sampling->events; names && *names; names++)
        needs_trace |= g_regex_match_simple("\\bcs[-_]etm\\b", *names, G_REGEX_RAW, 0);
    Waiter waiter = {.device = device};
    const ScheduleWorld world = {now_ms, sleep_until, is_ready, .context = &waiter};
    if (!needs_trace || schedule_await_ready(&world))
        return true;
    g_propagate_error(error, waiter.failure);
    return false;
}
