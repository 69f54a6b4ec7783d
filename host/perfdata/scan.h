/* The first pass over a recording. It completes the PerfFile from the records that describe the
 * recording itself, and shows every record to a visitor, in the order of the file. */
#pragma once

#include "host/perfdata/blocks.h"

/* The record's body is valid only during the call. */
typedef void (*PerfVisitor)(void *context, const PerfRecord *record);

/* Fails only past a limit: damage marks the file partial. */
bool perf_file_scan(PerfFile *file, SampleReading reading, PerfVisitor visit, void *context,
                    GError **error);
