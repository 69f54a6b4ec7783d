#include "proto/lz4_block.h"

#include <stdbool.h>
#include <string.h>

enum {
    TABLE_BITS = 12,
    HASHED_BITS = 40,
    MIN_MATCH = 4,
    WORD = sizeof(uint64_t),
    NIBBLE = 15,
    /* The format keeps matches away from the end of a block. */
    LAST_LITERALS = 5,
    LAST_MATCH_START = 12,
    /* The search takes longer steps after this many misses in a row, through what will not pack. */
    MISSES_PER_STEP = 32,
    SEQUENCE_OVERHEAD = 5 + WORD,
};

static inline uint64_t word_at(const uint8_t *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static inline size_t slot_of(uint64_t word)
{
    return (size_t)((word << (64 - HASHED_BITS)) * 0x9e3779b97f4a7c15U >> (64 - TABLE_BITS));
}

/* Stops up to a word short of `limit`. */
static inline size_t common_length(const uint8_t *at, const uint8_t *earlier, const uint8_t *limit)
{
    size_t length = MIN_MATCH;
    for (; (size_t)(limit - at) >= length + WORD; length += WORD) {
        const uint64_t difference = word_at(at + length) ^ word_at(earlier + length);
        if (difference)
            return length + (size_t)__builtin_ctzll(difference) / 8;
    }
    return length;
}

/* Writes what a nibble cannot hold of `length`, and returns the nibble. */
static inline unsigned put_length(uint8_t **out, size_t length)
{
    if (length < NIBBLE)
        return (unsigned)length;
    for (length -= NIBBLE; length >= UINT8_MAX; length -= UINT8_MAX)
        *(*out)++ = UINT8_MAX;
    *(*out)++ = (uint8_t)length;
    return NIBBLE;
}

static inline bool fits(size_t literals, size_t match, size_t room)
{
    return literals + (literals + match) / UINT8_MAX + SEQUENCE_OVERHEAD <= room;
}

size_t lz4_block_pack(const uint8_t *plain, size_t size, uint8_t *packed, size_t room)
{
    uint32_t last_seen[1 << TABLE_BITS] = {0};
    uint8_t *out = packed;
    size_t done = 0;
    for (size_t at = 1, misses = 0; at + LAST_MATCH_START <= size;) {
        const uint64_t word = word_at(plain + at);
        const size_t earlier = last_seen[slot_of(word)];
        last_seen[slot_of(word)] = (uint32_t)at;
        if (at - earlier > UINT16_MAX || (uint32_t)word != (uint32_t)word_at(plain + earlier)) {
            at += 1 + misses++ / MISSES_PER_STEP;
            continue;
        }
        const size_t literals = at - done;
        const size_t match =
            common_length(plain + at, plain + earlier, plain + size - LAST_LITERALS);
        if (!fits(literals, match, room - (size_t)(out - packed)))
            return 0;
        uint8_t *token = out++;
        *token = (uint8_t)(put_length(&out, literals) << 4);
        /* Most runs are too short for a call. What is copied beyond them is overwritten. */
        for (size_t copied = 0; copied < literals; copied += WORD)
            memcpy(out + copied, plain + done + copied, WORD);
        out += literals;
        const uint16_t distance = (uint16_t)(at - earlier);
        memcpy(out, &distance, sizeof distance);
        out += sizeof distance;
        *token |= (uint8_t)put_length(&out, match - MIN_MATCH);
        done = at += match;
        misses = 0;
    }
    if (!fits(size - done, 0, room - (size_t)(out - packed)))
        return 0;
    uint8_t *token = out++;
    *token = (uint8_t)(put_length(&out, size - done) << 4);
    memcpy(out, plain + done, size - done);
    return (size_t)(out - packed) + size - done;
}
