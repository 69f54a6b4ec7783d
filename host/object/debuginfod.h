/* Files from the symbol servers in $DEBUGINFOD_URLS. */
#pragma once

#include "proto/identity.h"

typedef enum {
    DEBUGINFOD_EXECUTABLE,
    DEBUGINFOD_DEBUG_FILE,
} DebuginfodKind;

/* The path of the download, for g_free. NULL without servers, or if none has it. */
char *debuginfod_fetch(const Identity *identity, DebuginfodKind kind);
