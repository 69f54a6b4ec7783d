/* The thread that owns a connection shared by several channels, and the way that new channels and
 * the order to stop reach it. */
#pragma once

#include <poll.h>

#include "host/link/channel.h"

typedef struct Pump Pump;
typedef void PumpLoop(Pump *pump, void *connection);

/* Runs `loop` on a new thread. It must return soon after pump_is_stopping. */
Pump *pump_start(PumpLoop *loop, void *connection, GError **error);
void pump_stop(Pump *pump);

/* A channel that the loop will connect to `request`. Fails once the connection is lost. */
Channel *pump_request(Pump *pump, const char *request, GError **error);

/* Returns whether the connection was lost by the deadline. */
bool pump_await_loss(Pump *pump, int64_t deadline);

/* The rest is for the loop. */

/* Sleeps until one of the struct pollfd in `fds` is ready, or the link's thread wants something. */
void pump_wait(Pump *pump, GArray *fds);

/* The next channel to connect, with a reference, and its request for g_free; or NULL. */
Channel *pump_take(Pump *pump, char **request);

bool pump_is_stopping(Pump *pump);

/* Ends the channels not yet taken, and refuses new ones. The first reason stays. */
void pump_set_lost(Pump *pump, const char *reason);

/* NULL while the connection stands. */
const char *pump_loss(const Pump *pump);
