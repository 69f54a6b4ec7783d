#include "proto/codec_state.h"

#include <stdlib.h>

#include "proto/memory.h"

void codec_state_clear(CodecState *state)
{
    for (size_t i = 0; i < CODEC_THREAD_SLOTS; i++) {
        free(state->threads[i].chain);
        free(state->threads[i].window);
    }
}

void codec_thread_resize_chain(CodecThread *thread, size_t length)
{
    if (length > thread->chain_capacity) {
        thread->chain_capacity = 2 * length;
        thread->chain = memory_resize(thread->chain, thread->chain_capacity, sizeof(uint64_t));
    }
    thread->chain_length = length;
}

uint8_t *codec_thread_window(CodecThread *thread)
{
    if (!thread->window)
        thread->window = memory_zeroed(CODEC_WINDOW, 1);
    return thread->window;
}
