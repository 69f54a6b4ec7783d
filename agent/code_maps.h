/* Where each process has had executable code, which decides what the stack filter keeps. Ranges
 * are only ever added, even across exec, because older samples may still be waiting in a ring. */
#pragma once

#include <sys/types.h>

#include "proto/codec.h"
#include "proto/intmap.h"

typedef struct {
    pid_t pid;
    uint64_t time;
} ProcessExit;

/* A zeroed CodeMaps, with the mask set, is empty. */
typedef struct {
    uint64_t pointer_mask;
    IntMap by_pid;
    uint64_t last_version;
    ProcessExit *exits;
    size_t exit_count;
} CodeMaps;

void code_maps_clear(CodeMaps *maps);
void code_maps_add(CodeMaps *maps, pid_t pid, uint64_t start, uint64_t end);
void code_maps_fork(CodeMaps *maps, pid_t parent, pid_t child);

/* Also forgets the processes that ended long before `time`. */
void code_maps_exit(CodeMaps *maps, pid_t pid, uint64_t time);

/* Valid until the maps change. */
StackFilter code_maps_filter(const CodeMaps *maps, pid_t pid);
