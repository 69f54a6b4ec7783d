/* The AUX area of a ring, which hardware fills with trace. The kernel announces each fragment with
 * an AUX record in the ring itself. */
#pragma once

#include "agent/ring.h"
#include "proto/etm_format.h"

/* Before any other event shares the ring. `size` is a power of two, and at least a page. `owner`
 * says whose the ring is. */
bool trace_ring_map(Ring *ring, size_t size, AuxtraceBody owner);

/* Takes note of the fragment in an AUX record. False if it is empty. */
bool trace_ring_announce(Ring *ring, Cursor record);

/* Appends the fragment's next WIRE_TRACE_PIECE, and gives its space back. False after the last. */
bool trace_ring_take_piece(Ring *ring, Buffer *record);
