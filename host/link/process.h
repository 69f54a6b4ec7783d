/* Channels whose far end is a child process. Each child has a process group of its own, which keeps
 * the terminal's Ctrl-C from it, and reads end of file when devprof ends in any way. */
#pragma once

#include "host/link/link.h"

/* Runs a program found in $PATH. */
Channel *process_run(const char *const *argv, GError **error);

/* Runs `launcher`, a program such as ssh that hands its last argument to a shell somewhere, and
 * returns once that shell has started on `command`. Until then the launcher may prompt on the
 * terminal, and what it prints is dropped. Fails with STATUS_NO_DEVICE, naming `device`. */
Channel *process_run_through(const char *const *launcher, const char *device, const char *command,
                             GError **error);
