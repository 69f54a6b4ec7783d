/* What a devprof recording says of itself beyond what perf.data has room for.
 *
 * The notes are written twice. The first copy lies just before the data section, where other
 * readers do not look, so every prefix of a recording has it: JSON, then a NotesFooter. The final
 * copy is the JSON alone, in feature section NOTES_FEATURE. A recording that has only the first
 * copy was cut short. */
#pragma once

#include <stdint.h>

#include "host/base/error.h"

enum {
    NOTES_FORMAT_VERSION = 1,
    NOTES_FEATURE = 250,
};

#define NOTES_MAGIC "DEVPROF"

typedef struct {
    uint64_t size; /* of the JSON, with the spaces that pad it */
    char magic[8];
} NotesFooter;

/* Strings and lists are owned; only `kernel_id` and `kernel_problem` may be NULL. */
typedef struct {
    char *recording_id;
    char *device;
    char *machine; /* uname -m */
    char *boot_id;
    char *kernel_id;      /* see symfs_kernel_path */
    char *kernel_problem; /* why there is no kernel_id: the cause and the fix */
    char **event_names;   /* in the order of the attrs */
    /* "Label: value" lines for a report's header: the command, CPU frequencies, temperatures. */
    char **facts;
    uint64_t pointer_mask; /* see UnwindInput */
    /* The event that samples each switch away from a thread, or -1. Such a sample weighs the time
     * until that thread's next PERF_RECORD_SWITCH or SWITCH_CPU_WIDE in. */
    int off_cpu_event;
    /* Lost samples are PERF_RECORD_LOST (a ring was full) and PERF_RECORD_LOST_SAMPLES (the link
     * was slow). The other kinds of loss are counted here. */
    uint64_t shortened_stacks;
    uint64_t lost_process_records;
    bool partial; /* the file is whole, but the link was lost or the disk filled */
} Notes;

void notes_free(Notes *notes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Notes, notes_free)

/* For g_free. */
char *notes_to_json(const Notes *notes);

/* Fails on damage, and on a newer format. */
Notes *notes_from_json(const void *json, size_t size, GError **error);
