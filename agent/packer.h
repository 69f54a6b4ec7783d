/* Sends a file over a link that may be slower than this CPU, as SSH is. A piece is deflated only
 * while the link has other pieces to be busy with, so a fast link is never kept waiting. */
#pragma once

#include "agent/outbox.h"

/* Like outbox_send_file, in WIRE_DATA and WIRE_DEFLATED_DATA frames. */
bool packer_send_file(Outbox *outbox, int fd);
