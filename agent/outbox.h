/* Frames on their way out. A thread of its own writes them, so a slow link never keeps a reader
 * from its rings. Any thread may send. When a write fails, the agent ends. */
#pragma once

#include "proto/wire.h"

typedef struct Outbox Outbox;

/* Lives as long as the agent. */
Outbox *outbox_start(int fd);

void outbox_send(Outbox *outbox, WireType type, const void *payload, size_t size);
void outbox_send_notice(Outbox *outbox, const char *text);

/* The bytes not yet written. */
size_t outbox_backlog(const Outbox *outbox);

/* The bytes written so far, modulo a large number. */
size_t outbox_progress(const Outbox *outbox);

void outbox_wait_below(Outbox *outbox, size_t backlog);

/* Waits for the link, and skips the queue, and so a copy. `payload` has room for a header before
 * it. `source` is -1, or a file that it was just read from, whose pages the kernel may send
 * instead. */
void outbox_write_now(Outbox *outbox, WireHeader header, uint8_t *payload, int source);

/* False if the frames go into a file. */
bool outbox_is_link(const Outbox *outbox);

/* Lets the kernel hold more of what is written, so that adbd or sshd can take it in larger steps.
 */
void outbox_widen(Outbox *outbox);
