/* The payloads of wire.h's frames. Each struct is sent as it lies in memory, and has no padding on
 * any supported CPU. Strings end in a NUL. */
#pragma once

#include <linux/perf_event.h>

#include "proto/buffer.h"
#include "proto/cpuset.h"
#include "proto/identity.h"

/* Followed by: uname's machine, release and node name, the boot id, the online CPUs, the agent's
 * path, a text of the settings that it found left behind and restored, and a u32 with Android's API
 * level, or zero. */
typedef struct {
    uint32_t version;
    uint32_t uid;
    uint32_t page_size;
    uint32_t pid;
    uint64_t pointer_mask; /* the bits of a code address that are not a signature */
} WireHello;

typedef enum {
    CAUSE_OTHER,
    CAUSE_EVENT,         /* perf_event_open refused event number `subject` */
    CAUSE_LOCKED_MEMORY, /* the rings do not fit; `subject` is RLIMIT_MEMLOCK in KiB */
    CAUSE_NO_TARGET,
    CAUSE_WORKLOAD, /* the command could not be run */
    CAUSE_HIDDEN_KERNEL,
    CAUSE_NOT_RESTORED,
} WireCause;

typedef struct {
    uint32_t cause;
    int32_t error_number;
    uint32_t subject;
} WireError;

typedef struct {
    uint64_t held_size; /* of the host's copy. Only a larger file, with more symbols, is sent */
    Identity identity;  /* IDENTITY_NONE takes whatever is at the path */
    uint16_t unused;
} WirePull;

typedef struct {
    Identity identity; /* of the device's file */
    Identity content;  /* the hash of what was sent */
} WirePulled;

typedef struct {
    uint32_t pid;
    uint32_t is_jitdump;
} WireJitPull;

/* The part of perf_event_attr that perf 6.1 knows. Newer headers have a longer struct. */
typedef struct {
    _Alignas(8) uint8_t bytes[PERF_ATTR_SIZE_VER7];
} WireAttr;

WireAttr wire_attr_pack(const struct perf_event_attr *attr);
struct perf_event_attr wire_attr_unpack(const WireAttr *packed);

typedef struct {
    WireAttr attr;
    int32_t pid; /* 0 for the agent itself, -1 for a whole CPU */
    int32_t cpu;
} WireProbe;

/* An event that differs between kinds of core is sent once for each, under one index. */
typedef struct {
    WireAttr attr;
    CpuSet cpus;
    uint32_t index;       /* its records carry the id `index + 1` */
    uint32_t joins_group; /* of the last event before it that does not */
} WireEvent;

typedef enum {
    RECORD_ALL_PROCESSES = 1 << 0,
    RECORD_COUNT_ONLY = 1 << 1, /* no rings */
    RECORD_NO_INHERIT = 1 << 2,
    RECORD_ANY_CPU = 1 << 3, /* one event a thread, not one a thread and CPU */
    RECORD_RAW_STACKS = 1 << 4,
    RECORD_EXACT_RING = 1 << 5, /* fail if the rings do not fit, instead of shrinking them */
    RECORD_EXACT_DUMP = 1 << 6, /* keep the stack dump's size in small rings too */
    RECORD_READER_STATS = 1 << 7,
    RECORD_AWAIT_TARGET = 1 << 8,   /* the first process is yet to start; see WIRE_WAITING */
    RECORD_BY_SIMPLEPERF = 1 << 9,  /* the command records, and its file comes as WIRE_DATA */
    RECORD_EXACT_AUX = 1 << 16,     /* fail if the AUX areas do not fit */
    RECORD_STOP_TO_FLUSH = 1 << 17, /* an ETR hands its trace over only when tracing stops */
} RecordFlag;

typedef struct {
    WireAttr tracker;     /* the dummy event that carries mapping and process records */
    uint64_t duration_ms; /* 0 for no limit */
    int64_t delay_ms;     /* -1 waits for "enable" */
    uint32_t flags;
    uint32_t ring_bytes;
    uint32_t readers; /* at most one a ring is used */
    uint32_t event_count;
    uint32_t aux_bytes; /* zero unless the one event is a hardware trace */
    uint32_t flush_ms;
} WireRecordOptions;

/* A list of strings as one block: each ends in a NUL. */
typedef Cursor StringList;

typedef struct {
    WireRecordOptions options;
    const WireEvent *events;
    StringList command;
    StringList processes;                /* ids or names */
    StringList threads;                  /* ids */
    const char *control_fifo, *ack_fifo; /* "" for none */
    const char *trace_filters;           /* as the kernel takes them; "" for none */
} RecordRequest;

enum {
    RECORD_MAX_EVENTS = 4096,
    RECORD_MAX_READERS = 256,
    RECORD_MAX_AUX_BYTES = 1 << 30,
    /* The type of a record in a stream: a fragment's AuxtraceBody, then its next bytes, then as
     * many of padding as the header's misc says. */
    WIRE_TRACE_PIECE = 1 << 16,
};

void record_request_write(const RecordRequest *request, Buffer *out);

/* The request borrows from the payload, which must be 8-byte aligned. */
bool record_request_read(RecordRequest *request, Cursor payload);

typedef struct {
    uint32_t ring_bytes;
    uint32_t dump_bytes;
} WireStarted;

typedef struct {
    uint64_t id;
    uint64_t bytes;
    uint64_t polls;
    uint64_t skipped_polls; /* the rings had filled again, so the reader went straight on */
} WireReaderStats;

typedef enum {
    END_WORKLOAD, /* it ended by itself, with `wait_status` */
    END_TARGETS_GONE,
    END_REQUESTED, /* by the host, the duration or the control FIFO */
    END_BACKLOG,   /* the link could not even carry the mapping and process records */
} WireEnd;

/* Followed by a WireCount for each event index. */
typedef struct {
    uint32_t end;
    int32_t wait_status;
    uint64_t elapsed_ns;
    uint64_t shortened_stacks;
    uint64_t lost_process_records;
    uint64_t agent_cpu_ns;
    uint64_t agent_peak_rss_bytes;
} WireOutcome;

typedef struct {
    uint64_t value;
    uint64_t enabled_ns;
    uint64_t running_ns; /* less than enabled when events took turns on the counters */
} WireCount;
