/* Unattended collection: the payloads of WIRE_COLLECT, and the files of a device's store.
 *
 * A trace file holds the frames of WIRE_RECORD's answer, then a WIRE_ORIGIN. A kernel file holds
 * those of WIRE_READ_KERNEL's answer. */
#pragma once

#include "proto/messages.h"

#define COLLECT_TRACE_SUFFIX ".trace"
#define COLLECT_KERNEL_SUFFIX ".kernel"
#define COLLECT_PROVIDER_ETM "etm"
#define COLLECT_NO_RUN UINT64_MAX

enum {
    /* Also covers the frames and the RecordRequest that the files hold. */
    COLLECT_FORMAT_VERSION = 1,
    COLLECT_MAX_TAG = 40,
};

/* WIRE_COLLECT has one of these as a u32, then the store's path or "" for the usual one, then what
 * is listed here. */
typedef enum {
    COLLECT_STATUS, /* done: WireCollectStatus */
    COLLECT_START,  /* an init file's path, its text, a link to it (each may be ""), the config */
    COLLECT_ONCE,   /* tag; done: a line on what it did */
    COLLECT_REMOVE, /* a trace file's name */
    COLLECT_STOP,
} CollectAction;

typedef struct {
    uint64_t interval_ms;
    uint64_t duration_ms;
    uint64_t storage_limit;
} CollectLimits;

typedef struct {
    CollectLimits limits;
    const char *provider;
    const char *binary_pattern; /* "" for all */
    const char *event_name;
    Cursor request; /* the payload of WIRE_RECORD */
} CollectConfig;

void collect_config_write(const CollectConfig *config, Buffer *out);

/* The config borrows from `in`, which it leaves just past itself. */
bool collect_config_read(CollectConfig *config, Cursor *in);

/* The request borrows from `storage`, which must be empty. */
bool collect_config_request(const CollectConfig *config, RecordRequest *request, Buffer *storage);

/* Followed by: the store's path, the best provider that the device supports, how the configured one
 * stands, the init file's path, the log, and the config if there is one. */
typedef struct {
    uint64_t used_bytes;
    uint64_t next_run_in_ms;
    uint32_t recordings;
    uint32_t is_running;
    uint32_t is_ready;
    uint32_t pid;
} WireCollectStatus;

/* Followed by: the config, with the request as it ran; uname's machine, release and node name; the
 * boot id; the online CPUs; the tag; the kernel files from before and after, or ""; why there is
 * none; and for ETM, a CoresightProbe. */
typedef struct {
    uint64_t unix_seconds;
    uint64_t pointer_mask;
} WireOrigin;

/* Whether a tag, or a file's name, is letters, digits and "._-" only, with no dot at its start. */
bool collect_name_is_plain(const char *name);
