#include <stdlib.h>

#include "proto/codec_state.h"
#include "proto/memory.h"

enum {
    STACK_REACH = 1 << 20, /* how far a frame pointer may point from where it is saved */
    BLOCK_SIZE = 64,
};

/* The thread's last stack before filtering. A word that is still the same needs no second look. */
typedef struct {
    uint8_t *window;
    uint64_t start, end;
    uint64_t filter_version;
    size_t word_size;
} RawStack;

struct Encoder {
    CodecState state;
    RawStack raw[CODEC_THREAD_SLOTS];
};

Encoder *encoder_new(void)
{
    return memory_zeroed(1, sizeof(Encoder));
}

void encoder_free(Encoder *encoder)
{
    codec_state_clear(&encoder->state);
    for (size_t i = 0; i < CODEC_THREAD_SLOTS; i++)
        free(encoder->raw[i].window);
    free(encoder);
}

static inline uint64_t load_word(const uint8_t *bytes, size_t word_size)
{
    uint64_t word = 0;
    memcpy(&word, bytes, word_size);
    return word;
}

static inline uint64_t word_at(Cursor words, size_t index)
{
    return load_word(words.at + index * sizeof(uint64_t), sizeof(uint64_t));
}

static inline bool is_nearby(uint64_t word, uint64_t anchor)
{
    return word - anchor + STACK_REACH < 2 * (uint64_t)STACK_REACH;
}

static void put_word(CodecState *state, uint64_t word, uint64_t anchor, Buffer *out)
{
    const size_t index = codec_dictionary_index(word);
    if (!word) {
        buffer_u8(out, WORD_ZERO);
    } else if (anchor && is_nearby(word, anchor)) {
        buffer_u8(out, WORD_NEARBY);
        buffer_varint(out, zigzag(word - anchor));
    } else if (state->dictionary[index] == word) {
        buffer_u8(out, (uint8_t)(WORD_KNOWN | index >> 8));
        buffer_u8(out, (uint8_t)index);
    } else {
        buffer_u8(out, WORD_NEW);
        buffer_varint(out, zigzag(word - state->last_new_word));
        state->dictionary[index] = state->last_new_word = word;
    }
}

static void put_chain(CodecState *state, CodecThread *thread, Cursor chain, Buffer *out)
{
    const size_t length = cursor_left(&chain) / sizeof(uint64_t);
    size_t shared = 0;
    while (shared < length && shared < thread->chain_length &&
           thread->chain[shared] == word_at(chain, length - 1 - shared))
        shared++;
    buffer_varint(out, shared);
    buffer_varint(out, length - shared);
    codec_thread_resize_chain(thread, length);
    for (size_t i = shared; i < length; i++) {
        thread->chain[i] = word_at(chain, length - 1 - i);
        put_word(state, thread->chain[i], 0, out);
    }
}

static void put_registers(CodecState *state, const CodecSample *sample, uint64_t sp,
                          const StackFilter *filter, Buffer *out)
{
    const size_t count = cursor_left(&sample->registers) / sizeof(uint64_t);
    buffer_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t word = word_at(sample->registers, i);
        if (filter && word != sample->head.ip && !is_nearby(word, sp))
            word = filter->code_address(filter->context, word);
        put_word(state, word, sp, out);
    }
}

/* A saved frame or stack pointer belongs to a caller, so it points up from where it lies. */
static inline uint64_t filter_stack_word(const StackFilter *filter, uint64_t word, uint64_t address)
{
    if (!filter || !word || (word - address < STACK_REACH && word % sizeof(uint32_t) == 0))
        return word;
    return filter->code_address(filter->context, word);
}

static inline bool block_equal(const uint8_t *a, const uint8_t *b)
{
    uint64_t difference = 0;
    for (size_t i = 0; i < BLOCK_SIZE; i += sizeof(uint64_t))
        difference |= load_word(a + i, sizeof(uint64_t)) ^ load_word(b + i, sizeof(uint64_t));
    return !difference;
}

/* Each word that differs from the window is sent with its distance from the last such word. This
 * is the agent's hot loop: it is inlined once for each word size. */
__attribute__((always_inline)) static inline void
put_changed_words(CodecState *state, uint8_t *window, RawStack *raw, Cursor stack, uint64_t sp,
                  const StackFilter *filter, size_t word_size, Buffer *out)
{
    const size_t size = cursor_left(&stack);
    size_t after_last = 0;
    for (size_t at = 0; at < size; at += word_size) {
        const uint64_t address = sp + at;
        const size_t offset = codec_window_offset(address, word_size);
        const bool seen = address >= raw->start && address < raw->end;
        if (seen && offset % BLOCK_SIZE == 0 && at + BLOCK_SIZE <= size &&
            address + BLOCK_SIZE <= raw->end && block_equal(stack.at + at, raw->window + offset)) {
            at += BLOCK_SIZE - word_size;
            continue;
        }
        const uint64_t word = load_word(stack.at + at, word_size);
        if (seen && word == load_word(raw->window + offset, word_size))
            continue;
        memcpy(raw->window + offset, &word, word_size);
        const uint64_t kept = filter_stack_word(filter, word, address);
        if (kept == load_word(window + offset, word_size))
            continue;
        memcpy(window + offset, &kept, word_size);
        buffer_varint(out, (at - after_last) / word_size + 1);
        put_word(state, kept, address, out);
        after_last = at + word_size;
    }
    buffer_varint(out, 0);
}

static void put_user_state(Encoder *encoder, const CodecSample *sample, const StackFilter *filter,
                           Buffer *out)
{
    buffer_varint(out, sample->abi);
    if (!sample->abi)
        return;
    CodecState *state = &encoder->state;
    CodecThread *thread = &state->threads[codec_thread_slot(sample->head.tid)];
    const size_t word_size = codec_word_size(sample->abi);
    const size_t size = cursor_left(&sample->stack) & ~(word_size - 1);
    const uint64_t sp = word_at(sample->registers, sample->sp_index);
    buffer_varint(out, zigzag(sp - thread->sp));
    buffer_varint(out, zigzag(sp + size - thread->stack_end));
    thread->sp = sp;
    thread->stack_end = sp + size;
    put_registers(state, sample, sp, filter, out);

    RawStack *raw = &encoder->raw[codec_thread_slot(sample->head.tid)];
    const uint64_t filter_version = filter ? filter->version : 0;
    if (!raw->window)
        raw->window = memory_zeroed(CODEC_WINDOW, 1);
    if (raw->filter_version != filter_version || raw->word_size != word_size)
        raw->end = 0;
    uint8_t *window = codec_thread_window(thread);
    const Cursor stack = cursor_over(sample->stack.at, size);
    if (word_size == sizeof(uint64_t))
        put_changed_words(state, window, raw, stack, sp, filter, sizeof(uint64_t), out);
    else
        put_changed_words(state, window, raw, stack, sp, filter, sizeof(uint32_t), out);
    *raw = (RawStack){raw->window, sp, sp + size, filter_version, word_size};
}

void encoder_put_sample(Encoder *encoder, const CodecSample *sample, const StackFilter *filter,
                        Buffer *out)
{
    CodecState *state = &encoder->state;
    const SampleHead *head = &sample->head;
    const SampleHead *last = &state->last;
    CodecThread *thread = &state->threads[codec_thread_slot(head->tid)];
    const size_t verbatim_size = cursor_left(&sample->verbatim);
    const bool new_context = head->id != last->id || head->pid != last->pid ||
                             head->tid != last->tid || head->cpu != last->cpu ||
                             head->header.misc != last->header.misc;
    buffer_u8(out, (uint8_t)(CODEC_SAMPLE | (sample->has_chain ? CODEC_HAS_CHAIN : 0) |
                             (verbatim_size ? CODEC_HAS_VERBATIM : 0) |
                             (sample->has_stack ? CODEC_HAS_STACK : 0) |
                             (new_context ? CODEC_NEW_CONTEXT : 0)));
    if (new_context) {
        buffer_varint(out, head->id);
        buffer_varint(out, head->pid);
        buffer_varint(out, head->tid);
        buffer_varint(out, head->cpu);
        buffer_varint(out, head->header.misc);
    }
    buffer_varint(out, zigzag(head->time - last->time));
    buffer_varint(out, zigzag(head->period - thread->period));
    put_word(state, head->ip, 0, out);
    state->last = *head;
    thread->period = head->period;

    if (sample->has_chain)
        put_chain(state, thread, sample->chain, out);
    if (verbatim_size) {
        buffer_varint(out, verbatim_size);
        buffer_put(out, sample->verbatim.at, verbatim_size);
    }
    if (sample->has_stack)
        put_user_state(encoder, sample, filter, out);
}

void encoder_put_record(Cursor record, Buffer *out)
{
    buffer_u8(out, CODEC_OTHER_RECORD);
    buffer_put(out, record.at, cursor_left(&record));
}
