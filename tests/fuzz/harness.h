/* What fuzz targets share. One program holds them all, and $FUZZ_TARGET picks one. A target reports
 * a fault by crashing, as g_assert_true does. */
#pragma once

#include <glib.h>
#include <stdio.h>

#include "proto/cursor.h"

/* clang-format off */
#define FUZZ_TARGETS(X) \
    X(adb) X(archive) X(binary) X(codec) X(kallsyms) X(mapping) X(perf_data) X(request) X(session) \
    X(unwind)
/* clang-format on */

#define FUZZ_DECLARE(name) void fuzz_##name(Cursor input);
FUZZ_TARGETS(FUZZ_DECLARE)

/* Targets run in an empty folder. This one in it is the --symfs, and is emptied after each input.
 */
#define FUZZ_SYMFS "symfs"

void fuzz_write(const char *path, Cursor content);

/* A stream that discards. */
FILE *fuzz_output(void);

/* Analyzes a recording or an archive and prints it, in a way that `choice` picks. */
void fuzz_report(const char *path, uint8_t choice);

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
