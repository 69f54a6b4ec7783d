/* The link's side of a channel. A channel is a socket pair: its user holds one end, and the link
 * feeds the other, the far end, from a thread or hands it to a child process. The far end polls
 * POLLHUP once the user has freed the channel. These functions may be called from any thread. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "host/link/link.h"

enum {
    EXIT_STATUS_UNKNOWN = -1,
    EXIT_STATUS_SIGNAL_BASE = 128
};

/* The user's reference, which channel_free drops. */
Channel *channel_new(GError **error);
Channel *channel_ref(Channel *channel);
void channel_unref(Channel *channel);

/* Blocking, for a child's sake: use it with MSG_DONTWAIT. */
int channel_far_end(const Channel *channel);

/* channel_free sends this process SIGHUP, as adbd does, unless the channel has ended. */
void channel_set_process(Channel *channel, pid_t process);

void channel_add_diagnostics(Channel *channel, const void *text, size_t size);

/* The user reads what is already in the socket, and then end of file. */
void channel_end(Channel *channel, int exit_status);
void channel_end_lost(Channel *channel, const char *reason);

/* Feeds the command all of `input`, which may be NULL, and collects its result. */
bool channel_exchange(Channel *channel, GBytes *input, int timeout_seconds, CommandResult *result,
                      GError **error);
