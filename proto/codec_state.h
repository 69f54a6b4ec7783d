/* What the encoder and the decoder both remember, and the codes between them. */
#pragma once

#include "proto/codec.h"

enum {
    CODEC_THREAD_SLOTS = 128,
    CODEC_WINDOW = 1 << 16, /* larger than any stack dump */
    CODEC_DICTIONARY_BITS = 15,
    CODEC_MAX_REGISTERS = 64,
    CODEC_MAX_CHAIN = RECORD_MAX_SIZE / 8,
};

/* The first byte of a record. */
enum {
    CODEC_OTHER_RECORD = 0,
    CODEC_SAMPLE = 1 << 0,
    CODEC_HAS_CHAIN = 1 << 1,
    CODEC_HAS_VERBATIM = 1 << 2,
    CODEC_HAS_STACK = 1 << 3,
    CODEC_NEW_CONTEXT = 1 << 4, /* id, pid, tid, cpu and misc follow */
};

/* The first byte of a word. */
enum {
    WORD_ZERO = 0,
    WORD_NEW = 1,      /* then its difference from the last new word; enters the dictionary */
    WORD_NEARBY = 2,   /* then its difference from its own address, or from sp */
    WORD_KNOWN = 0x80, /* with the next byte, an index into the dictionary */
};

/* Threads share slots by hash. A collision costs bytes, and nothing else. */
typedef struct {
    uint64_t sp;
    uint64_t stack_end;
    uint64_t period;
    uint64_t *chain; /* root first */
    size_t chain_length;
    size_t chain_capacity;
    uint8_t *window; /* the last word sent for each stack address, modulo CODEC_WINDOW */
} CodecThread;

typedef struct {
    SampleHead last;
    uint64_t last_new_word;
    CodecThread threads[CODEC_THREAD_SLOTS];
    uint64_t dictionary[1 << CODEC_DICTIONARY_BITS];
} CodecState;

void codec_state_clear(CodecState *state);
void codec_thread_resize_chain(CodecThread *thread, size_t length);
uint8_t *codec_thread_window(CodecThread *thread);

static inline size_t codec_thread_slot(uint32_t tid)
{
    return tid % CODEC_THREAD_SLOTS;
}

static inline size_t codec_dictionary_index(uint64_t word)
{
    return (size_t)(word * 0x9e3779b97f4a7c15U >> (64 - CODEC_DICTIONARY_BITS));
}

static inline size_t codec_word_size(uint64_t abi)
{
    return abi == PERF_SAMPLE_REGS_ABI_32 ? sizeof(uint32_t) : sizeof(uint64_t);
}

/* Where the word at `address` lies in a window. */
static inline size_t codec_window_offset(uint64_t address, size_t word_size)
{
    return (size_t)address & (CODEC_WINDOW - word_size);
}

/* Differences of either sign as small unsigned numbers. */
static inline uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t code)
{
    return code >> 1 ^ -(code & 1);
}
