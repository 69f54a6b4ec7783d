/* A conversation with one running agent. A thread keeps pinging it, since the agent takes silence
 * for a dead host.
 *
 * An error from the agent is STATUS_REFUSED, unless a more exact status fits. Losing the agent or
 * the link is STATUS_NO_DEVICE, and ends the session. */
#pragma once

#include "host/link/link.h"
#include "proto/messages.h"
#include "proto/wire.h"

typedef struct Session Session;

/* The strings are untrusted. */
typedef struct {
    WireHello numbers;
    const char *machine, *release, *hostname, *boot_id;
    const char *agent_path;
    const char *restored; /* a line for each setting that a dead run had left changed */
    CpuSet online;
    unsigned android_api; /* zero on other systems */
} AgentInfo;

/* Runs a shell line that ends by starting the agent. `preamble` gets what was printed before. */
Session *session_start(Link *link, const char *command, GString *preamble, const Console *console,
                       GError **error);
void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

/* Makes the agent end, whatever it is doing, and tidy up. */
void session_end(Session *session);

const AgentInfo *session_info(const Session *session);

typedef enum {
    SESSION_ALIVE,
    SESSION_ENDED,  /* the stream closed or was damaged; the link may still work */
    SESSION_SILENT, /* nothing arrives any more */
} SessionState;

SessionState session_state(const Session *session);

/* Ends the stream, and with it a request that another thread is waiting for. */
void session_cut(Session *session);

/* The agent's last error in detail. */
WireError session_last_failure(const Session *session);

bool session_send(Session *session, WireType type, const void *payload, size_t size,
                  GError **error);

typedef enum {
    RECEIVED_FRAME, /* valid until the next call */
    RECEIVED_NOTHING,
    RECEIVED_OTHER, /* `other_fd` is readable */
    RECEIVED_ERROR, /* WIRE_ERROR too */
} Received;

/* Waits up to `timeout_ms`. Pongs and notices are dealt with here. `other_fd` may be -1. */
Received session_receive(Session *session, int timeout_ms, int other_fd, WireFrame *frame,
                         GError **error);

typedef struct {
    bool (*take)(void *context, Cursor data, GError **error);
    void *context;
} DataSink;

/* Sends a request and waits for its end. `sink` and `reply` may be NULL; the reply is valid until
 * the next call. */
bool session_request(Session *session, WireType type, const Buffer *payload, const DataSink *sink,
                     Cursor *reply, GError **error);

/* A small file, such as one in /sys, for g_free. NULL if it cannot be read. */
char *session_read_file(Session *session, const char *path);

/* The same for a formatted path, without the white space around the content. */
char *session_read_value(Session *session, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Sorted names, for g_strfreev; none if the folder cannot be read. */
char **session_list_folder(Session *session, const char *path);
