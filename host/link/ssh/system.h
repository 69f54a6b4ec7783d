/* SSH carried by the system's ssh, for set-ups beyond libssh2. One master process logs in, and each
 * command shares its connection. */
#pragma once

#include "host/link/link.h"
#include "host/link/ssh/config.h"

/* With `host_is_known`, ssh accepts no other key, of whatever type. */
Link *ssh_system_open(const SshConfig *config, bool host_is_known, GError **error);

/* Whether the user already has a master connection to this host. */
bool ssh_system_has_master(const SshConfig *config);

/* Wraps a shell line for the account's login shell, which may not be a POSIX one. For g_free. */
char *ssh_wrap_command(const char *command);
