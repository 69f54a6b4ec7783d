/* Packs a recording and the files that its report needs into an archive (perfdata/archive.h). */
#pragma once

#include "host/analyze/analyze.h"
#include "host/base/console.h"

typedef struct {
    const char *input, *output;
    SymbolPaths paths;
    bool all_binaries; /* and not only those that a stack passes through */
} PackOptions;

/* Returns the recording's profile, and how many files went in beside it. */
Profile *pack_recording(const PackOptions *options, const Console *console, unsigned *file_count,
                        GError **error);
