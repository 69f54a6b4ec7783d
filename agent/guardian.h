/* The guardian is a second process that waits for the agent to end, however that happens, and then
 * kills the workload, removes temporary files and restores settings. It keeps the agent's stdout
 * open, so the host sees the stream end only when all that is done. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Call before starting any thread. Returns the descriptor that the calls below take, or -1. */
int guardian_start(bool restores_settings);

/* The leader of the family to kill; zero for none. */
void guardian_watch_group(int guardian, pid_t group);

/* A FIFO to remove. */
void guardian_watch_fifo(int guardian, const char *path);

/* A file of our own to remove. */
void guardian_watch_file(int guardian, const char *path);
