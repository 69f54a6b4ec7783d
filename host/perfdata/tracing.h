/* Tracepoints: the formats that a recording copies from tracefs, and their samples' fields. */
#pragma once

#include "host/perfdata/file.h"

typedef struct TraceFormat {
    char *name; /* "sched:sched_switch" */
    uint64_t id;
    GArray *fields;
} TraceFormat;

void trace_format_free(void *data);

/* Gives each tracepoint event its trace_format. */
void tracing_read_formats(PerfFile *file);

/* Appends "name=value ..." for a sample's raw data. Strings are not escaped. */
void trace_format_append(const TraceFormat *format, Cursor raw, GString *out);
