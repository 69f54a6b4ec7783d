#include "host/branch/replay.h"

#include "host/branch/call_chain.h"

typedef struct perf_branch_entry Branch;

typedef struct {
    uint64_t era;          /* in which it last ran */
    uint64_t instructions; /* since its last sample */
    CallChain chain;
    FlowStep last; /* its last step but for pauses, or zero */
    bool is_paused;
    uint64_t last_address; /* of the last instruction that it ran */

    /* Twice as long as needed and filled from the end, so that the newest are in one piece. */
    Branch *branches;
    uint32_t newest, branch_count;
} Thread;

struct Replay {
    Itrace itrace;
    SampleVisitor visit;
    void *context;
    bool is_at_exec;
    uint64_t era; /* rises whenever any thread may have run unseen */
    GHashTable *threads;
    const Flow *flow;
    PerfSample sample;
    uint64_t words[2 * ITRACE_MAX_SIZE];
};

static void thread_free(void *data)
{
    Thread *thread = data;
    call_chain_clear(&thread->chain);
    g_free(thread->branches);
    g_free(thread);
}

Replay *replay_new(const Itrace *itrace, bool starts_at_exec, SampleVisitor visit, void *context)
{
    Replay *replay = g_new0(Replay, 1);
    replay->itrace = *itrace;
    replay->visit = visit;
    replay->context = context;
    replay->is_at_exec = starts_at_exec;
    replay->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free);
    return replay;
}

void replay_free(Replay *replay)
{
    g_hash_table_unref(replay->threads);
    g_free(replay);
}

static void emit(Replay *replay, const Thread *thread, uint64_t address, bool is_kernel,
                 uint64_t period)
{
    PerfSample *sample = &replay->sample;
    const uint32_t depth = replay->itrace.chain_depth;
    sample->ip = address;
    sample->mode = is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    sample->period = period;
    if (depth) {
        const size_t count =
            call_chain_write(&thread->chain, address, is_kernel, depth, replay->words);
        sample->chain = cursor_over(replay->words, count * sizeof *replay->words);
        sample->traced_chain = thread->chain.depth >= depth ? TRACED_CHAIN_CUT
                               : thread->chain.is_whole     ? TRACED_CHAIN_WHOLE
                                                            : TRACED_CHAIN_AFTER_GAP;
    }
    if (thread->branches)
        sample->branches =
            cursor_over(thread->branches + thread->newest, thread->branch_count * sizeof(Branch));
    replay->visit(replay->context, sample);
}

static void add_branch(const Replay *replay, Thread *thread, uint64_t to)
{
    const uint32_t limit = replay->itrace.last_branches;
    if (!limit)
        return;
    if (!thread->branches)
        thread->branches = g_new(Branch, 2 * (size_t)limit);
    if (!thread->newest) {
        memcpy(thread->branches + limit, thread->branches, thread->branch_count * sizeof(Branch));
        thread->newest = limit;
    }
    thread->branches[--thread->newest] = (Branch){.from = thread->last_address, .to = to};
    thread->branch_count = MIN(thread->branch_count + 1, limit);
}

/* As in perf, the branches since the last sample get one of their own before they are dropped. */
static void end_run(Replay *replay, Thread *thread)
{
    if (replay->itrace.last_branches && thread->last && thread->instructions) {
        emit(replay, thread, thread->last_address,
             flow_block(replay->flow, thread->last)->is_kernel, thread->instructions);
        thread->instructions = 0;
    }
    thread->branch_count = 0;
}

/* Applies the thread's last step, now that the block that it led to is known. */
static inline void leave_last(Replay *replay, Thread *thread, const FlowBlock *next)
{
    const FlowBlock *last = flow_block(replay->flow, thread->last);
    const bool is_exception = last->kind == BLOCK_EXCEPTION;
    if (!is_exception && !flow_step_branches(replay->flow, thread->last))
        return;
    if (block_has_address(next))
        add_branch(replay, thread, next->start);
    if (is_exception || last->kind == BLOCK_CALL)
        call_chain_push(&thread->chain, (CallFrame){last->end, last->is_kernel, is_exception});
    else if (last->kind == BLOCK_RETURN)
        call_chain_return(&thread->chain, next->start);
    else if (last->kind == BLOCK_EXCEPTION_RETURN)
        call_chain_return_from_exception(&thread->chain, next->start);
}

static inline void run_block(Replay *replay, Thread *thread, const FlowBlock *block)
{
    const uint64_t period = replay->itrace.period;
    uint32_t done = 0;
    while (block->instructions - done >= period - thread->instructions) {
        done += (uint32_t)(period - thread->instructions);
        thread->instructions = 0;
        emit(replay, thread, flow_instruction_address(replay->flow, block, done - 1),
             block->is_kernel, period);
    }
    thread->instructions += block->instructions - done;
    if (block->instructions)
        thread->last_address = block_last_address(block);
}

static void restart(Thread *thread)
{
    call_chain_restart(&thread->chain);
    thread->last = 0;
    thread->is_paused = false;
    thread->branch_count = 0;
}

static void take_gap(Replay *replay, Thread *thread, const FlowBlock *gap)
{
    if (!thread->last && !thread->is_paused && gap->kind != BLOCK_UNREADABLE)
        return;
    end_run(replay, thread);
    if (gap->kind == BLOCK_LOSS) {
        restart(thread);
        return;
    }
    if (thread->last)
        leave_last(replay, thread, gap);
    thread->branch_count = 0;
    thread->last = 0;
    thread->is_paused = true;
}

static inline void take_step(Replay *replay, Thread *thread, FlowStep step)
{
    const FlowBlock *block = flow_block(replay->flow, step);
    if (block->kind > BLOCK_EXCEPTION) {
        take_gap(replay, thread, block);
        if (block->kind == BLOCK_LOSS)
            thread->era = ++replay->era;
        return;
    }
    if (thread->last)
        leave_last(replay, thread, block);
    else if (thread->is_paused)
        call_chain_resume(&thread->chain, block->start);
    thread->is_paused = false;
    thread->last = step;
    run_block(replay, thread, block);
}

static Thread *find_thread(Replay *replay, int32_t tid)
{
    Thread *thread = g_hash_table_lookup(replay->threads, GINT_TO_POINTER(tid));
    if (!thread) {
        thread = g_new0(Thread, 1);
        g_hash_table_insert(replay->threads, GINT_TO_POINTER(tid), thread);
    }
    if (thread->era != replay->era)
        restart(thread);
    thread->era = replay->era;
    return thread;
}

void replay_slice(Replay *replay, const Flow *flow, const FlowSlice *slice, const PerfSample *model)
{
    /* Tracing stops between fragments, and raw trace does not show what ran on other CPUs. */
    if (slice == flow->slices || flow->fragment->is_raw)
        replay->era++;
    replay->flow = flow;
    replay->sample = *model;
    Thread *thread = find_thread(replay, slice->tid);
    thread->chain.is_whole |= replay->is_at_exec && !flow->fragment->is_truncated;
    replay->is_at_exec = false;
    for (size_t i = 0; i < slice->step_count; i++)
        take_step(replay, thread, slice->steps[i]);
    end_run(replay, thread);
}
