/* A link reaches a device's shell. It runs a command and carries its bytes, and it uploads one
 * file; everything else is the agent's protocol, which is the same on every link.
 *
 * A link and its channels belong to one thread, but a channel's socket may be used from any. */
#pragma once

#include "host/base/console.h"
#include "host/base/error.h"

/* What the user named. With nothing set: $ANDROID_SERIAL, else the sole attached ADB device. */
typedef struct {
    const char *serial;
    const char *ssh;    /* [USER@]HOST[:PORT] */
    char **ssh_options; /* KEY=VALUE, NULL-terminated, or NULL */
    const char *via;    /* a command that takes a shell line as its last argument */
    bool local;
} LinkTarget;

typedef enum {
    LINK_ADB,
    LINK_SSH,
    LINK_COMMAND,
    LINK_LOCAL,
} LinkKind;

typedef struct Link Link;
typedef struct Channel Channel;

/* Fails with STATUS_NO_DEVICE when the device cannot be reached. So do the calls that use a link,
 * which is where a --via command first runs. */
Link *link_open(const LinkTarget *target, const Console *console, GError **error);
void link_free(Link *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Link, link_free)

LinkKind link_kind(const Link *link);

/* Names the device in messages and in the cache: a serial, user@host, "local". Two attached
 * devices never share a name. Untrusted text. */
const char *link_name(const Link *link);

/* Creates `path`, whose folder exists, as a file that its owner can execute. A lost link can leave
 * part of it there. Fails with STATUS_REFUSED if the device cannot write it. */
bool link_upload(Link *link, const char *path, GBytes *content, GError **error);

/* `adb root`: on success the link is connected again, to an adbd that is root. Fails with
 * STATUS_REFUSED, leaving the link usable, if adbd refuses or this is not ADB. No channel may be
 * open. */
bool link_restart_as_root(Link *link, GError **error);

/* Starts a shell line on the device. Several channels may be open at once. */
Channel *link_run(Link *link, const char *command, GError **error);

/* Closes the stream without waiting for the command. Free channels before their link. */
void channel_free(Channel *channel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Channel, channel_free)

/* A non-blocking stream socket that the channel owns: writes go to the command's stdin, reads come
 * from its stdout. shutdown(SHUT_WR) closes its stdin, where the link can. It reads end of file
 * when the command ends or the link is lost. An unread socket holds the device back. */
int channel_socket(const Channel *channel);

/* The end of the command's stderr so far, or why the link was lost; for g_free, never NULL. */
char *channel_diagnostics(Channel *channel);

typedef struct {
    GString *output;
    char *diagnostics;
    int status; /* -1 where the link drops it */
} CommandResult;

void command_result_clear(CommandResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CommandResult, command_result_clear)

/* Runs a short command to its end. A command that fails is a result, not an error. */
bool link_capture(Link *link, const char *command, int timeout_seconds, CommandResult *result,
                  GError **error);
