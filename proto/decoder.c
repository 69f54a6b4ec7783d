#include <stdlib.h>

#include "proto/codec_state.h"
#include "proto/memory.h"

struct Decoder {
    CodecState state;
};

Decoder *decoder_new(void)
{
    return memory_zeroed(1, sizeof(Decoder));
}

void decoder_free(Decoder *decoder)
{
    codec_state_clear(&decoder->state);
    free(decoder);
}

static uint64_t take_word(CodecState *state, uint64_t anchor, Cursor *in)
{
    const uint8_t code = cursor_u8(in);
    if (code & WORD_KNOWN)
        return state->dictionary[(code & ~WORD_KNOWN) << 8 | cursor_u8(in)];
    if (code == WORD_NEARBY)
        return anchor + unzigzag(cursor_varint(in));
    if (code == WORD_NEW) {
        state->last_new_word += unzigzag(cursor_varint(in));
        state->dictionary[codec_dictionary_index(state->last_new_word)] = state->last_new_word;
        return state->last_new_word;
    }
    if (code != WORD_ZERO)
        cursor_fail(in);
    return 0;
}

/* A count that is no more than `limit`; otherwise the input has failed, and it is zero. */
static size_t take_count(Cursor *in, size_t limit)
{
    const uint64_t count = cursor_varint(in);
    if (count > limit)
        cursor_fail(in);
    return in->failed ? 0 : (size_t)count;
}

static void take_chain(CodecState *state, CodecThread *thread, Cursor *in, Buffer *out)
{
    const size_t shared = take_count(in, thread->chain_length);
    const size_t length = shared + take_count(in, CODEC_MAX_CHAIN - shared);
    codec_thread_resize_chain(thread, length);
    for (size_t i = shared; i < length; i++)
        thread->chain[i] = take_word(state, 0, in);
    buffer_u64(out, length);
    for (size_t i = length; i-- > 0;)
        buffer_u64(out, thread->chain[i]);
}

static void take_stack(CodecState *state, CodecThread *thread, size_t word_size, Cursor *in,
                       Buffer *out)
{
    if (thread->stack_end - thread->sp >= CODEC_WINDOW) {
        cursor_fail(in);
        return;
    }
    const size_t size = (size_t)(thread->stack_end - thread->sp);
    uint8_t *window = codec_thread_window(thread);
    size_t at = 0;
    for (size_t step; (step = take_count(in, (size - at) / word_size)) != 0;) {
        at += step * word_size;
        const uint64_t address = thread->sp + at - word_size;
        const uint64_t word = take_word(state, address, in);
        memcpy(window + codec_window_offset(address, word_size), &word, word_size);
    }
    const size_t padding = -size & 7;
    buffer_u64(out, size + padding);
    if (!size)
        return;
    const size_t offset = codec_window_offset(thread->sp, word_size);
    const size_t before_wrap = size < CODEC_WINDOW - offset ? size : CODEC_WINDOW - offset;
    buffer_put(out, window + offset, before_wrap);
    buffer_put(out, window, size - before_wrap);
    buffer_zeros(out, padding);
    buffer_u64(out, size);
}

static void take_user_state(CodecState *state, CodecThread *thread, Cursor *in, Buffer *out)
{
    const uint64_t abi = cursor_varint(in);
    buffer_u64(out, abi);
    if (!abi) {
        buffer_u64(out, 0);
        return;
    }
    thread->sp += unzigzag(cursor_varint(in));
    thread->stack_end += unzigzag(cursor_varint(in));
    for (size_t count = take_count(in, CODEC_MAX_REGISTERS); count > 0; count--)
        buffer_u64(out, take_word(state, thread->sp, in));
    take_stack(state, thread, codec_word_size(abi), in, out);
}

static void take_sample(CodecState *state, uint8_t flags, Cursor *in, Buffer *out)
{
    SampleHead *head = &state->last;
    if (flags & CODEC_NEW_CONTEXT) {
        head->id = cursor_varint(in);
        head->pid = (uint32_t)cursor_varint(in);
        head->tid = (uint32_t)cursor_varint(in);
        head->cpu = (uint32_t)cursor_varint(in);
        head->header.misc = (uint16_t)cursor_varint(in);
    }
    CodecThread *thread = &state->threads[codec_thread_slot(head->tid)];
    head->time += unzigzag(cursor_varint(in));
    thread->period += unzigzag(cursor_varint(in));
    head->period = thread->period;
    head->ip = take_word(state, 0, in);

    const size_t start = out->size;
    buffer_zeros(out, sizeof *head);
    if (flags & CODEC_HAS_CHAIN)
        take_chain(state, thread, in, out);
    if (flags & CODEC_HAS_VERBATIM) {
        const size_t size = take_count(in, RECORD_MAX_SIZE);
        const uint8_t *bytes = cursor_take(in, size);
        buffer_put(out, bytes, bytes ? size : 0);
    }
    if (flags & CODEC_HAS_STACK)
        take_user_state(state, thread, in, out);
    if (out->size - start > RECORD_MAX_SIZE)
        cursor_fail(in);
    head->header.type = PERF_RECORD_SAMPLE;
    head->header.size = (uint16_t)(out->size - start);
    memcpy(out->data + start, head, sizeof *head);
}

static Cursor take_other_record(Cursor *in)
{
    struct perf_event_header header;
    Cursor ahead = *in;
    cursor_read(&ahead, &header, sizeof header);
    if (header.size < sizeof header)
        cursor_fail(in);
    return cursor_slice(in, header.size);
}

bool decoder_take_if(Cursor *in, uint32_t type, Cursor *record)
{
    Cursor ahead = *in;
    if (cursor_u8(&ahead) & CODEC_SAMPLE || cursor_u32(&ahead) != type)
        return false;
    cursor_u8(in);
    *record = take_other_record(in);
    return true;
}

bool decoder_take_record(Decoder *decoder, Cursor *in, Buffer *out)
{
    const size_t start = out->size;
    const uint8_t flags = cursor_u8(in);
    if (flags & CODEC_SAMPLE) {
        take_sample(&decoder->state, flags, in, out);
    } else {
        const Cursor record = take_other_record(in);
        buffer_put(out, record.at, cursor_left(&record));
    }
    if (in->failed)
        out->size = start;
    return !in->failed;
}
