/* Writes a perf.data that stock perf opens. After each flush, the file as it stands is a valid
 * recording, so a killed recorder loses nothing that had reached it. */
#pragma once

#include "host/perfdata/format.h"
#include "host/perfdata/notes.h"
#include "proto/messages.h"

typedef struct PerfWriter PerfWriter;

/* Fails if `path` could not be written. Call it before anything slow or lasting. */
bool perf_writer_check(const char *path, GError **error);

/* Starts under a temporary name. Event `i` gets the id `i + 1`; the notes name the events. */
PerfWriter *perf_writer_new(const char *path, const WireAttr *attrs, size_t count,
                            const Notes *notes, GError **error);

/* Removes the file unless it was published. */
void perf_writer_free(PerfWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfWriter, perf_writer_free)

/* Gives the file its name, and the attrs as they were opened. An earlier file becomes PATH.old. */
bool perf_writer_publish(PerfWriter *writer, const WireAttr *attrs, GError **error);

/* Append whole records here, then flush. */
Buffer *perf_writer_records(PerfWriter *writer);
bool perf_writer_flush(PerfWriter *writer, GError **error);

/* With the records not yet flushed. */
uint64_t perf_writer_size(const PerfWriter *writer);

/* The content of a feature section, to append to before perf_writer_finish. */
Buffer *perf_writer_feature(PerfWriter *writer, unsigned feature);
void perf_writer_put_string(Buffer *feature, const char *text);

/* Adds the event descriptions and the final notes to the features, and writes them. */
bool perf_writer_finish(PerfWriter *writer, const Notes *notes, GError **error);
