/* Names for the code that a process generated, from its perf-PID.map and its jitdump. Neither is
 * matched to the time of a sample, so an address that has had two names gets none. The owner
 * locks. */
#pragma once

#include "host/object/places.h"
#include "symfs/symfs.h"

typedef struct JitNames JitNames;

/* The file on this machine, for g_free; NULL if there is none. */
char *jit_find_file(const Places *places, uint32_t pid, SymfsJitKind kind, const char *device_path);

/* `jitdump_path` is the device's path of the jitdump that the process mapped, or NULL. */
JitNames *jit_names_new(const Places *places, const BinaryKey *key, const char *jitdump_path);
void jit_names_free(JitNames *names);

bool jit_names_find(JitNames *names, uint64_t address, Symbol *symbol);

/* The bytes from `address` to the end of its function, which only a jitdump has; or NULL. */
const uint8_t *jit_names_code(JitNames *names, uint64_t address, size_t *size);

/* As binary_problem. */
const char *jit_names_problem(const JitNames *names);
