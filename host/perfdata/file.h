/* An open recording by perf, simpleperf or devprof: a file, a pipe or a directory. Its records are
 * read in passes (blocks.h). A pipe describes itself only through records, so everything here is
 * complete once perf_file_scan, the first pass, has run. */
#pragma once

#include "host/base/arch.h"
#include "host/perfdata/archive.h"
#include "host/perfdata/format.h"
#include "host/perfdata/notes.h"
#include "proto/cursor.h"
#include "proto/identity.h"
#include "proto/intmap.h"

typedef enum {
    TOOL_PERF,
    TOOL_SIMPLEPERF,
    TOOL_DEVPROF,
} PerfTool;

typedef struct {
    struct perf_event_attr attr;
    const char *name;
    const struct TraceFormat *trace_format; /* NULL unless it is a tracepoint that is described */
} PerfEvent;

/* A run of records in a mapped file. A directory has several. */
typedef struct {
    Cursor records;
    IntMap block_sizes; /* by address: found in the first pass, for the later ones */
} PerfPart;

typedef struct PerfFile {
    char *name;            /* for messages */
    Archive *archive;      /* that it came out of, or NULL */
    int fd;                /* of the file that holds the first part */
    const uint8_t *mapped; /* the start of that file */
    PerfTool tool;
    Arch arch;
    const char *hostname, *os_release; /* NULL if unknown */
    int64_t finished_at;               /* microseconds since 1970 */
    Notes *notes;                      /* devprof's, else NULL */
    PerfEvent *events;
    uint32_t event_count;
    int off_cpu_event; /* see Notes */
    bool partial;      /* cut short or damaged: only its whole records are read */

    Cursor features[PERF_FEATURE_COUNT]; /* empty if absent */
    GPtrArray *facts;                    /* "Label: value" */
    GHashTable *build_ids;               /* path -> Identity */
    GHashTable *embedded_files;          /* path -> EmbeddedFile, from simpleperf */
    GBytes *kallsyms;                    /* from simpleperf, else NULL */

    uint64_t lost_in_rings;
    uint64_t lost_elsewhere;
    uint64_t unknown_records;
    uint32_t first_unknown_type;

    /* For the reader's own use. */
    PerfPart *parts;
    uint32_t part_count;
    IntMap event_by_id; /* the index plus one */
    GPtrArray *trace_formats;
    GPtrArray *storage; /* GBytes that cursors point into */
    GStringChunk *strings;
} PerfFile;

/* "-" is standard input. */
PerfFile *perf_file_open(const char *path, GError **error);
void perf_file_free(PerfFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfFile, perf_file_free)

#define PARTIAL_MESSAGE                                                                            \
    "%s is partial: it was cut short or damaged, and only its whole records were read; copy or "   \
    "record it again for the rest"

/* Fails with STATUS_PARTIAL if it is. */
bool perf_file_check_whole(const PerfFile *file, GError **error);

/* `ids` holds the u64 ids by which records refer to the event. */
void perf_file_add_event(PerfFile *file, Cursor attr, Cursor ids);

/* An event for samples that analysis makes up, once no more records are to be parsed. `name` must
 * outlive the file. Gives its index. */
uint32_t perf_file_add_made_event(PerfFile *file, const char *name, uint64_t sample_type);

/* Whether the event's branch stack holds the user's calls, in place of the last branches. */
static inline bool perf_attr_has_lbr_stack(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
           attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

/* Whether any event's samples have this PERF_SAMPLE_ field. */
bool perf_file_has_field(const PerfFile *file, uint64_t field);

/* NULL if no event has this id. */
PerfEvent *perf_file_event_by_id(const PerfFile *file, uint64_t id);

/* A copy of text that ends at a NUL or with `text`. It lives as long as the file. */
const char *perf_file_keep_text(PerfFile *file, Cursor text);

/* A copy that lives as long as the file. */
Cursor perf_file_keep_bytes(PerfFile *file, Cursor bytes);
