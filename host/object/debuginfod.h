/* Files from the symbol servers in $DEBUGINFOD_URLS. Safe from several threads. */
#pragma once

#include "proto/identity.h"

typedef enum {
    DEBUGINFOD_EXECUTABLE,
    DEBUGINFOD_DEBUG_FILE,
} DebuginfodKind;

typedef struct {
    _Atomic bool are_unreachable; /* so that one wait is not repeated for every binary */
} DebuginfodServers;

/* The path of the download, for g_free. NULL without servers, or if none has it. */
char *debuginfod_fetch(DebuginfodServers *servers, const Identity *identity, DebuginfodKind kind);
