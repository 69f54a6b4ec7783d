/* Joins the pieces in which the agent sends a fragment of trace into one AUXTRACE record. */
#pragma once

#include <glib.h>

#include "host/perfdata/writer.h"

/* `pending` belongs to the piece's stream. Appends the record to the writer's after the last piece,
 * unless that would pass `size_limit`: then it returns false. Fails `piece` if it is damaged, or
 * its fragment is larger than the `aux_bytes` of a whole buffer. */
bool trace_intake_take(Buffer *pending, Cursor *piece, uint32_t aux_bytes, PerfWriter *writer,
                       uint64_t size_limit);
