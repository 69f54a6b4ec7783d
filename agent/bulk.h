/* Sends bytes, or the rest of a file, as WIRE_DATA or WIRE_PACKED_DATA, at the pace of the link. */
#pragma once

#include "agent/outbox.h"
#include "proto/identity.h"

void bulk_send_data(Outbox *outbox, Cursor data);
bool bulk_send_file(Outbox *outbox, int fd);

/* For a file that the host hashes anyway. Its frames have no check, so it must compare `content`.
 */
bool bulk_send_hashed_file(Outbox *outbox, int fd, Identity *content);
