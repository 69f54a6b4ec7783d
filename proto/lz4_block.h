/* Packs bytes as one LZ4 block. liblz4 reads it, but is too large for the agent to write it with.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The packed size; zero if that would be more than `room`, or nearly. */
size_t lz4_block_pack(const uint8_t *plain, size_t size, uint8_t *packed, size_t room);
