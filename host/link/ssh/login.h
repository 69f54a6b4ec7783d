/* Proving who the user is: ssh-agent, key files, then passwords. */
#pragma once

#include <libssh2.h>

#include "host/base/console.h"
#include "host/link/ssh/config.h"
#include "host/link/ssh/outcome.h"

/* `session` is blocking, and its host key has been verified. */
SshOutcome ssh_login(LIBSSH2_SESSION *session, const SshConfig *config, const Console *console,
                     GError **error);
