#include "host/analyze/stack_table.h"

enum {
    QUEUED_STEPS = 256,    /* what these prefetch still fits the first cache */
    PREFETCHED_LEVELS = 4, /* a new stack mostly differs from a known one near its leaf */
};

/* One frame of a stack, and the stack that ends there. */
typedef struct {
    Location location;
    HashedStack stack;
} Step;

/* A stack mostly starts like the one before, so only its steps from `shared` on are queued. */
typedef struct {
    uint32_t shared, depth;
} QueuedStack;

/* Stacks are outermost first here. */
struct StackQueue {
    uint32_t count, step_count, last_depth;
    QueuedStack stacks[STACK_QUEUE_LENGTH];
    Step steps[QUEUED_STEPS + WALKER_MAX_DEPTH];

    /* The latest stack to pass each stage. */
    Location queued[WALKER_MAX_DEPTH];
    uint64_t hashed[WALKER_MAX_DEPTH];
    Step added[WALKER_MAX_DEPTH];
};

void stack_table_init(StackTable *table, const Catalog *catalog, ProfileDetail detail)
{
    /* Symbols that the recording carries are added only once all hits are known. */
    *table = (StackTable){.catalog = catalog,
                          .by_function = !detail.addresses && !detail.lines && !detail.inlines &&
                                         !g_hash_table_size(catalog->file->embedded_files),
                          .queue = g_new0(StackQueue, 1)};
    const HashedStack root = {0};
    INTERN_BY(table->stacks, &root, sizeof root.hash);
}

void stack_table_clear(StackTable *table)
{
    intern_clear(&table->locations.base);
    intern_clear(&table->functions.base);
    intern_clear(&table->stacks.base);
    g_free(table->queue);
}

bool stack_table_queue(StackTable *table, const Location *frames, uint32_t depth)
{
    StackQueue *queue = table->queue;
    const Location *outermost = frames + depth - 1;
    const uint32_t shared = stack_shared_depth(queue->queued, queue->last_depth, frames, depth);
    Step *step = queue->steps + queue->step_count;
    for (uint32_t level = shared; level < depth; level++, step++) {
        step->location = queue->queued[level] = *(outermost - level);
        intern_prefetch(&table->locations.base, &step->location, sizeof *frames);
    }
    queue->step_count += depth - shared;
    queue->last_depth = depth;
    queue->stacks[queue->count++] = (QueuedStack){shared, depth};
    return queue->count == STACK_QUEUE_LENGTH || queue->step_count >= QUEUED_STEPS;
}

static inline uint32_t add_location(StackTable *table, Location location)
{
    const KnownLocation key = {location, 0};
    return INTERN_BY(table->locations, &key, sizeof location);
}

static uint32_t first_in_function(StackTable *table, Location location, uint32_t own)
{
    Symbol symbol;
    if (!location_find_symbol(&location, catalog_code(table->catalog, location.code), &symbol))
        return own;
    const KnownLocation function = {{symbol.start, location.code, (uint32_t)symbol.size}, own};
    const uint32_t index = INTERN_BY(table->functions, &function, sizeof location);
    return table->functions.at[index].frame;
}

static void find_functions(StackTable *table)
{
    Step *const first = table->queue->steps;
    const Step *const end = first + table->queue->step_count;
    for (const Step *step = first; step < end; step++)
        intern_prefetch_item(&table->locations.base, &step->location, sizeof(Location),
                             sizeof(KnownLocation));
    for (Step *step = first; step < end; step++) {
        const uint32_t index = add_location(table, step->location);
        KnownLocation *known = &table->locations.at[index];
        if (!known->frame)
            known->frame = first_in_function(table, step->location, index + 1);
        step->stack.frame = known->frame - 1;
    }
}

static inline uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 32) * 0x9e3779b97f4a7c15U;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
    return value ^ value >> 32;
}

static void hash_steps(StackTable *table)
{
    StackQueue *queue = table->queue;
    Step *step = queue->steps;
    for (const QueuedStack *stack = queue->stacks; stack < queue->stacks + queue->count; stack++) {
        uint64_t hash = stack->shared ? queue->hashed[stack->shared - 1] : 0;
        for (uint32_t level = stack->shared; level < stack->depth; level++, step++) {
            const Location location = step->location;
            hash =
                mix(hash + (table->by_function
                                ? step->stack.frame + 1
                                : location.offset + mix(2ULL * location.code + location.skew + 1)));
            step->stack.hash = queue->hashed[level] = hash;
            if (stack->depth - level <= PREFETCHED_LEVELS)
                intern_prefetch(&table->stacks.base, &hash, sizeof hash);
        }
    }
}

static void prefetch_leaves(const StackTable *table)
{
    const StackQueue *queue = table->queue;
    const Step *end = queue->steps;
    for (const QueuedStack *stack = queue->stacks; stack < queue->stacks + queue->count; stack++) {
        end += stack->depth - stack->shared;
        if (stack->depth > stack->shared)
            intern_prefetch_item(&table->stacks.base, &end[-1].stack, sizeof(uint64_t),
                                 sizeof(HashedStack));
    }
}

/* Frames that stand for addresses are looked up only if their stack is new. */
static uint32_t add_stack(StackTable *table, const Step *steps, uint32_t depth)
{
    const uint32_t known = table->stacks.count;
    uint32_t leaf = PROFILE_ROOT;
    for (uint32_t level = 0; level < depth; level++) {
        const Step *step = &steps[depth - 1 - level];
        const uint32_t stack = INTERN_BY(table->stacks, &step->stack, sizeof step->stack.hash);
        /* The stacks that are new follow each other, callee first. */
        *(level ? &table->stacks.at[known + level - 1].caller : &leaf) = stack;
        if (stack < known + level)
            break;
        if (!table->by_function)
            table->stacks.at[stack].frame = add_location(table, step->location);
    }
    return leaf;
}

void stack_table_drain(StackTable *table, uint32_t stacks[STACK_QUEUE_LENGTH])
{
    StackQueue *queue = table->queue;
    if (table->by_function)
        find_functions(table);
    hash_steps(table);
    prefetch_leaves(table);
    const Step *step = queue->steps;
    for (uint32_t i = 0; i < queue->count; i++) {
        const QueuedStack stack = queue->stacks[i];
        for (uint32_t level = stack.shared; level < stack.depth; level++)
            queue->added[level] = *step++;
        stacks[i] = add_stack(table, queue->added, stack.depth);
    }
    queue->count = queue->step_count = 0;
}
