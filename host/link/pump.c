#include "host/link/pump.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "host/link/io.h"

typedef struct {
    Channel *channel;
    char *text;
} Request;

struct Pump {
    PumpLoop *loop;
    void *connection;
    GThread *thread;
    int wake_event;
    int stopping; /* atomic */
    GMutex lock;  /* guards the rest */
    GCond lost;
    GQueue requests;
    char *loss; /* written only by the loop */
};

static void *pump_main(void *data)
{
    Pump *pump = data;
    pump->loop(pump, pump->connection);
    pump_set_lost(pump, "the link was closed");
    return NULL;
}

Pump *pump_start(PumpLoop *loop, void *connection, GError **error)
{
    const int wake_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_event < 0) {
        error_set(error, STATUS_FAILED, "cannot create an event: %s", g_strerror(errno));
        return NULL;
    }
    Pump *pump = g_new(Pump, 1);
    *pump = (Pump){.loop = loop, .connection = connection, .wake_event = wake_event};
    g_mutex_init(&pump->lock);
    g_cond_init(&pump->lost);
    pump->thread = io_thread_new("pump", pump_main, pump);
    return pump;
}

void pump_stop(Pump *pump)
{
    if (!pump)
        return;
    g_atomic_int_set(&pump->stopping, true);
    eventfd_write(pump->wake_event, 1);
    g_thread_join(pump->thread);
    close(pump->wake_event);
    g_mutex_clear(&pump->lock);
    g_cond_clear(&pump->lost);
    g_free(pump->loss);
    g_free(pump);
}

Channel *pump_request(Pump *pump, const char *request, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pump->lock);
    if (pump->loss) {
        error_set(error, STATUS_NO_DEVICE, "%s", pump->loss);
        return NULL;
    }
    Channel *channel = channel_new(error);
    if (!channel)
        return NULL;
    Request *entry = g_new(Request, 1);
    *entry = (Request){channel_ref(channel), g_strdup(request)};
    g_queue_push_tail(&pump->requests, entry);
    eventfd_write(pump->wake_event, 1);
    return channel;
}

bool pump_await_loss(Pump *pump, int64_t deadline)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pump->lock);
    while (!pump->loss && g_cond_wait_until(&pump->lost, &pump->lock, deadline))
        ;
    return pump->loss != NULL;
}

void pump_wait(Pump *pump, GArray *fds)
{
    const struct pollfd wake = {pump->wake_event, POLLIN, 0};
    g_array_append_val(fds, wake);
    struct pollfd *all = &g_array_index(fds, struct pollfd, 0);
    poll(all, fds->len, -1);
    if (all[fds->len - 1].revents)
        eventfd_read(pump->wake_event, &(eventfd_t){0});
}

Channel *pump_take(Pump *pump, char **request)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pump->lock);
    g_autofree Request *entry = g_queue_pop_head(&pump->requests);
    if (!entry)
        return NULL;
    *request = entry->text;
    return entry->channel;
}

bool pump_is_stopping(Pump *pump)
{
    return g_atomic_int_get(&pump->stopping);
}

void pump_set_lost(Pump *pump, const char *reason)
{
    g_mutex_lock(&pump->lock);
    if (!pump->loss)
        pump->loss = g_strdup(reason);
    g_cond_broadcast(&pump->lost);
    g_mutex_unlock(&pump->lock);
    char *request = NULL;
    for (Channel *channel = NULL; (channel = pump_take(pump, &request));) {
        channel_end_lost(channel, pump->loss);
        channel_unref(channel);
        g_free(request);
    }
}

const char *pump_loss(const Pump *pump)
{
    return pump->loss;
}
