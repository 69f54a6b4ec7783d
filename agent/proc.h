/* Running processes, from /proc. */
#pragma once

#include "agent/binaries.h"

typedef struct {
    pid_t *ids;
    size_t count;
} Pids;

#define AUTO_PIDS __attribute__((cleanup(pids_clear))) Pids
void pids_clear(Pids *pids);
bool pids_contain(const Pids *pids, pid_t id);
void pids_add_once(Pids *pids, pid_t id);

Pids proc_processes(void);
Pids proc_threads(pid_t pid);

/* Adds the processes that an id or a name stands for. False if there is none. */
bool proc_find(const char *id_or_name, Pids *found);

/* False once every thread has exited, even if nobody has reaped the process. */
bool proc_is_running(pid_t id);

/* Reads on in the text of /proc/PID/maps, and fills in all of `file` but the process. */
bool proc_next_code_mapping(char **text, MappedFile *file);
