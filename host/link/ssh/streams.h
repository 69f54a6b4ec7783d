/* Carries channels over a libssh2 session that is logged in. */
#pragma once

#include <libssh2.h>

#include "host/link/pump.h"

typedef struct {
    LIBSSH2_SESSION *session;
    int socket;
} SshConnection;

/* A PumpLoop for an SshConnection; requests are commands. It leaves the session unable to send or
 * receive, and fit only to be freed. */
void ssh_streams_loop(Pump *pump, void *connection);
