/* The SSH link: libssh2 where it can serve the user's set-up, else the system's ssh. */
#pragma once

#include "host/link/link.h"

Link *ssh_link_open(const char *destination, char **options, const Console *console,
                    GError **error);
