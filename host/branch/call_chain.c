#include "host/branch/call_chain.h"

#include <glib.h>
#include <linux/perf_event.h>

enum {
    FIRST_CAPACITY = 32,
    MAX_DEPTH = 4096,
};

static void make_room(CallChain *chain)
{
    if (chain->capacity < MAX_DEPTH) {
        chain->capacity = MAX(2 * chain->capacity, FIRST_CAPACITY);
        chain->frames = g_renew(CallFrame, chain->frames, chain->capacity);
        return;
    }
    chain->depth /= 2;
    chain->is_whole = false;
    memcpy(chain->frames, chain->frames + chain->depth, chain->depth * sizeof *chain->frames);
}

void call_chain_push(CallChain *chain, CallFrame frame)
{
    if (chain->depth == chain->capacity)
        make_room(chain);
    chain->frames[chain->depth++] = frame;
}

void call_chain_return(CallChain *chain, uint64_t address)
{
    while (chain->depth && !chain->frames[chain->depth - 1].is_exception)
        if (chain->frames[--chain->depth].return_address == address)
            return;
    chain->is_whole &= chain->depth != 0;
}

void call_chain_return_from_exception(CallChain *chain, uint64_t address)
{
    while (chain->depth && !chain->frames[chain->depth - 1].is_exception)
        chain->depth--;
    call_chain_resume(chain, address);
}

void call_chain_resume(CallChain *chain, uint64_t address)
{
    if (chain->depth && chain->frames[chain->depth - 1].return_address == address)
        chain->depth--;
    else
        call_chain_restart(chain);
}

void call_chain_restart(CallChain *chain)
{
    chain->depth = 0;
    chain->is_whole = false;
}

void call_chain_clear(CallChain *chain)
{
    g_free(chain->frames);
}

static uint64_t marker_of(bool is_kernel)
{
    return is_kernel ? (uint64_t)PERF_CONTEXT_KERNEL : (uint64_t)PERF_CONTEXT_USER;
}

size_t call_chain_write(const CallChain *chain, uint64_t leaf, bool is_kernel, uint32_t depth,
                        uint64_t *words)
{
    size_t count = 0;
    words[count++] = marker_of(is_kernel);
    words[count++] = leaf;
    for (uint32_t i = 1; i < depth && i <= chain->depth; i++) {
        const CallFrame *frame = &chain->frames[chain->depth - i];
        /* What follows a marker is where the code was stopped, and not the return from a call. */
        if (frame->is_exception || frame->is_kernel != is_kernel)
            words[count++] = marker_of(frame->is_kernel);
        is_kernel = frame->is_kernel;
        words[count++] = frame->return_address;
    }
    return count;
}
