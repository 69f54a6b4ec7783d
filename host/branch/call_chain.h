/* One thread's callers, as a trace reveals them. Only calls that were seen are in it, so a return
 * that matches none of them takes away every frame that it puts in doubt. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t return_address;
    bool is_kernel;
    bool is_exception;
} CallFrame;

/* Starts zeroed. */
typedef struct {
    CallFrame *frames; /* outermost first */
    uint32_t depth, capacity;
    bool is_whole; /* it goes back to the start of the program */
} CallChain;

void call_chain_push(CallChain *chain, CallFrame frame);
void call_chain_return(CallChain *chain, uint64_t address);
void call_chain_return_from_exception(CallChain *chain, uint64_t address);

/* The trace paused, and went on at `address`. That must be the return from the last frame. */
void call_chain_resume(CallChain *chain, uint64_t address);

void call_chain_restart(CallChain *chain);
void call_chain_clear(CallChain *chain);

/* Writes at most `depth` addresses as a sample's chain, and returns the number of words. Context
 * markers may make that twice as many. */
size_t call_chain_write(const CallChain *chain, uint64_t leaf, bool is_kernel, uint32_t depth,
                        uint64_t *words);
