/* Frames between host and agent. docs/protocol.md describes the conversation; messages.h has the
 * payloads. */
#pragma once

#include "proto/buffer.h"

/* The agent's first bytes. What a login script prints before them is skipped. */
#define WIRE_MARKER "\177devprof-agent\177"

enum {
    WIRE_VERSION = 1,
    WIRE_MAX_PAYLOAD = 4 << 20,
    WIRE_MAX_DATA = 1 << 20, /* in one frame, once unpacked */
    WIRE_PING_INTERVAL_MS = 500,
};

typedef enum {
    /* Host to agent. A request ends with WIRE_DONE or WIRE_ERROR, after any WIRE_DATA. */
    WIRE_PING = 1,
    WIRE_GOODBYE,          /* ends the agent at once, with no answer */
    WIRE_READ_FILE,        /* path */
    WIRE_LIST_FOLDER,      /* path; data: names */
    WIRE_KERNEL_ID,        /* done: id */
    WIRE_READ_KERNEL,      /* data: kallsyms; done: id, /proc/modules, layout */
    WIRE_PULL_BINARY,      /* WirePull, path; done: WirePulled */
    WIRE_PULL_JIT,         /* WireJitPull */
    WIRE_PROBE_EVENT,      /* WireProbe */
    WIRE_HOLD_SETTING,     /* name, value */
    WIRE_RESTORE_SETTINGS, /* done: a text of what was restored */
    WIRE_UNINSTALL,        /* folders; done: a text of what was removed */
    WIRE_RECORD,           /* see RecordRequest; done: WireOutcome, WireCount... */
    WIRE_STOP,             /* during a recording: u32 signal for the workload */
    WIRE_INPUT,            /* during a recording: the workload's stdin; empty at its end */
    WIRE_LEASE,            /* u32 job; done: i32 zero, or else who has it (agent/lease.h) */
    WIRE_PROBE_CORESIGHT,  /* done: a CoresightProbe, as far as its last unit */
    WIRE_PEEK_FILE,        /* path; done: u8 whether it may be written, then its start as a text */
    WIRE_COLLECT,          /* see CollectAction */

    /* Agent to host. */
    WIRE_HELLO = 64, /* WireHello, its strings, then every byte value once */
    WIRE_PONG,
    WIRE_DATA,
    WIRE_DONE,
    WIRE_ERROR,   /* WireError, text */
    WIRE_NOTICE,  /* text */
    WIRE_STARTED, /* WireStarted */
    WIRE_RECORDS, /* u32 stream, then that stream's next deflated records */
    WIRE_OUTPUT,  /* u32 1 or 2, then the workload's stdout or stderr */
    WIRE_INPUT_WANTED,
    WIRE_READER_STATS, /* WireReaderStats... */
    WIRE_WAITING,      /* for the target, which the host may now launch */
    WIRE_PACKED_DATA,  /* stands for one WIRE_DATA, as an LZ4 block */

    /* Only in a collector's files. */
    WIRE_ORIGIN = 128, /* see WireOrigin */
} WireType;

typedef struct {
    uint32_t type;
    uint32_t size;
    uint32_t payload_check; /* zero for none */
    uint32_t header_check;  /* so that a damaged size is not waited for */
} WireHeader;

typedef struct {
    WireType type;
    Cursor payload;
} WireFrame;

/* With a NULL `payload`, which must be checked in another way, the header has no check of it. */
WireHeader wire_header(WireType type, const void *payload, size_t size);
void wire_put_frame(Buffer *out, WireType type, const void *payload, size_t size);

/* Collects bytes as they arrive, and hands out whole frames. A zeroed WireReader is ready. */
typedef struct {
    Buffer bytes;
    size_t consumed;
} WireReader;

typedef enum {
    WIRE_FRAME,
    WIRE_INCOMPLETE,
    WIRE_DAMAGED,
} WireResult;

/* One read(2) from `fd`, with its result. Earlier frames become invalid. */
long wire_reader_fill(WireReader *reader, int fd);
WireResult wire_reader_next(WireReader *reader, WireFrame *frame);
