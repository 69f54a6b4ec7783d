/* A recording's records as text, in the order of the file: `report -D`. */
#pragma once

#include <stdio.h>

#include "host/perfdata/file.h"

/* This is the file's scan: call it in place of perf_file_scan. */
bool perf_file_dump(PerfFile *file, FILE *out, GError **error);
