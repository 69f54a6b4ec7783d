#include "tests/unit/support/round_trip.h"

#include "proto/codec.h"
#include "proto/memory.h"

#include <stdlib.h>

enum {
    MAX_SAMPLES = 64,
    MEMORY_SIZE = 3 << 16, /* stacks wrap around the codec's window */
    MAX_STACK_SIZE = 60000,
    MAX_WORDS = 16,
    STACK_REACH = 1 << 20,
    MEMORY_START = 0x7ff00000,
};

/* What the first byte of a sample's recipe decides. */
enum {
    WITH_CHAIN = 1 << 0,
    WITH_STACK = 1 << 1,
    NARROW = 1 << 2,
    FILTERED = 1 << 3,
    OTHER_CODE = 1 << 4,
    KERNEL_THREAD = 1 << 5,
    OTHER_THREAD = 1 << 6,
    SHARED_SLOT = 1 << 7,
};

/* Each version of the filter takes another half of all words for code. */
static uint64_t code_address(const void *context, uint64_t word)
{
    return (word >> 1 & 1) == *(const uint64_t *)context % 2 ? word : 0;
}

static uint64_t take_word(Cursor *recipe)
{
    const uint8_t kind = cursor_u8(recipe);
    switch (kind % 4) {
    case 0:
        return 0;
    case 1:
        return kind;
    case 2:
        return MEMORY_START + 4ULL * cursor_u16(recipe);
    default:
        return cursor_u64(recipe);
    }
}

static Cursor take_words(Cursor *recipe, size_t least, uint64_t *words)
{
    const size_t count = least + cursor_u8(recipe) % (MAX_WORDS - least);
    for (size_t i = 0; i < count; i++)
        words[i] = take_word(recipe);
    return cursor_over(words, count * sizeof *words);
}

static void put_user_state(const CodecSample *sample, const StackFilter *filter, Buffer *out)
{
    buffer_u64(out, sample->abi);
    if (!sample->abi) {
        buffer_u64(out, 0);
        return;
    }
    Cursor registers = sample->registers;
    const uint64_t sp = cursor_u64(&(Cursor){registers.at, registers.end, false});
    while (cursor_left(&registers)) {
        const uint64_t word = cursor_u64(&registers);
        const bool stays =
            !filter || word == sample->head.ip || word - sp + STACK_REACH < 2ULL * STACK_REACH;
        buffer_u64(out, stays ? word : code_address(filter->context, word));
    }
    const size_t word_size = sample->abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8;
    const size_t size = cursor_left(&sample->stack) / word_size * word_size;
    buffer_u64(out, size + (-size & 7));
    for (size_t at = 0; at < size; at += word_size) {
        uint64_t word = 0;
        memcpy(&word, sample->stack.at + at, word_size);
        if (filter && (word - (sp + at) >= STACK_REACH || word % 4))
            word = code_address(filter->context, word);
        buffer_put(out, &word, word_size);
    }
    buffer_zeros(out, -size & 7);
    if (size)
        buffer_u64(out, size);
}

static void put_expected(CodecSample *sample, const StackFilter *filter, Buffer *out)
{
    buffer_zeros(out, sizeof sample->head);
    if (sample->has_chain) {
        buffer_u64(out, cursor_left(&sample->chain) / sizeof(uint64_t));
        buffer_put(out, sample->chain.at, cursor_left(&sample->chain));
    }
    buffer_put(out, sample->verbatim.at, cursor_left(&sample->verbatim));
    if (sample->has_stack)
        put_user_state(sample, filter, out);
    sample->head.header.size = (uint16_t)out->size;
    memcpy(out->data, &sample->head, sizeof sample->head);
}

/* Changes a few words of `memory`, and returns where in it the stack lies. */
static Cursor take_stack(Cursor *recipe, uint8_t *memory)
{
    const size_t start = cursor_u16(recipe) * 2U + cursor_u8(recipe) / 255U;
    const size_t size = cursor_u16(recipe) % MAX_STACK_SIZE >> cursor_u8(recipe) % 8;
    for (unsigned changes = cursor_u8(recipe) % MAX_WORDS; changes > 0; changes--) {
        const size_t at = (start + cursor_u16(recipe) % (size + 1)) & ~(size_t)3;
        const uint64_t word = take_word(recipe);
        memcpy(memory + at, &word, sizeof word);
    }
    return cursor_over(memory + start, size);
}

static void encode_next(Cursor *recipe, uint8_t *memory, Encoder *encoder, Buffer *encoded,
                        Buffer *expected)
{
    const uint8_t shape = cursor_u8(recipe);
    uint64_t chain[MAX_WORDS];
    uint64_t registers[MAX_WORDS];
    CodecSample sample = {
        .head = {.header = {PERF_RECORD_SAMPLE, shape % 3, 0},
                 .id = shape % 5,
                 .tid = (shape & OTHER_THREAD ? 1 : 0) + (shape & SHARED_SLOT ? 1 << 20 : 0)},
        .has_chain = shape & WITH_CHAIN,
        .has_stack = shape & WITH_STACK,
        .abi = shape & KERNEL_THREAD && shape & NARROW ? 0
               : shape & NARROW                        ? PERF_SAMPLE_REGS_ABI_32
                                                       : PERF_SAMPLE_REGS_ABI_64};
    sample.head.ip = take_word(recipe);
    sample.head.time = take_word(recipe);
    sample.head.period = take_word(recipe);
    sample.chain = take_words(recipe, 0, chain);
    sample.verbatim = cursor_slice(recipe, cursor_u8(recipe) % 3 * sizeof(uint64_t));
    sample.registers = take_words(recipe, 1, registers);
    sample.stack = take_stack(recipe, memory);
    registers[0] = MEMORY_START + (uint64_t)(sample.stack.at - memory);

    const uint64_t version = shape & OTHER_CODE ? 2 : 1;
    const StackFilter filter = {code_address, &version, version};
    encoder_put_sample(encoder, &sample, shape & FILTERED ? &filter : NULL, encoded);
    put_expected(&sample, shape & FILTERED ? &filter : NULL, expected);
}

bool samples_survive_round_trip(Cursor recipe)
{
    Encoder *encoder = encoder_new();
    Decoder *decoder = decoder_new();
    uint8_t *memory = memory_zeroed(MEMORY_SIZE, 1);
    bool survive = true;
    for (unsigned i = 0; i < MAX_SAMPLES && cursor_left(&recipe) && survive; i++) {
        AUTO_BUFFER encoded = {0};
        AUTO_BUFFER expected = {0};
        AUTO_BUFFER decoded = {0};
        encode_next(&recipe, memory, encoder, &encoded, &expected);
        Cursor in = buffer_cursor(&encoded);
        survive = decoder_take_record(decoder, &in, &decoded) && !cursor_left(&in) &&
                  decoded.size == expected.size &&
                  memcmp(decoded.data, expected.data, expected.size) == 0;
    }
    free(memory);
    decoder_free(decoder);
    encoder_free(encoder);
    return survive;
}
