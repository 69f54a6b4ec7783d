#include "host/analyze/walker.h"

#include "host/analyze/interrupts.h"

enum {
    LBR_DEPTH = 32,
    RECENT_SPAN = 1 << 20,
    DEFAULT_MAX_CHAIN = 127, /* kernel.perf_event_max_stack */
};

/* What the CPU was running. The values are those of the codes for addresses in no mapping. */
typedef enum {
    MODE_USER = CODE_UNKNOWN,
    MODE_KERNEL = CODE_UNKNOWN_KERNEL,
    MODE_GUEST = CODE_GUEST,
    MODE_GUEST_KERNEL = CODE_GUEST_KERNEL,
    MODE_HYPERVISOR,
} Mode;

/* Kernels put such padding before each function. Nothing returns to it. */
static bool is_padding(const Symbol *symbol)
{
    return g_str_has_prefix(symbol->name, "__cfi_") || g_str_has_prefix(symbol->name, "__pfx_");
}

bool location_find_symbol(Location *location, const Code *code, Symbol *symbol)
{
    const bool found = binary_find_symbol(code->binary, location->offset, symbol);
    if (!found || !code->is_kernel || !location->skew || !is_padding(symbol))
        return found;
    *location = (Location){location->offset + location->skew, location->code, 0};
    return binary_find_symbol(code->binary, location->offset, symbol);
}

void walker_init(Walker *walker, const Machine *machine, UnwindRows *rows)
{
    *walker = (Walker){.machine = machine,
                       .rules = unwind_rules_new(rows),
                       .frames = g_new(Location, WALKER_MAX_DEPTH)};
}

void walker_clear(Walker *walker)
{
    intern_clear(&walker->known_rules.base);
    intmap_clear(&walker->interrupt_entries);
    g_clear_pointer(&walker->rules, unwind_rules_free);
    g_clear_pointer(&walker->frames, g_free);
}

static inline bool holds(const LastMapping *known, Space space, uint64_t address)
{
    return known->space == space && address >= known->mapping.start && address < known->mapping.end;
}

static bool find_mapping(Walker *walker, Space space, uint64_t address, LastMapping *found)
{
    LastMapping *recent = &walker->recent_mappings[address / RECENT_SPAN % WALKER_RECENT_MAPPINGS];
    if (!holds(recent, space, address)) {
        if (!spaces_find(&walker->machine->spaces, space, address, &recent->mapping))
            return false;
        recent->space = space;
    }
    *found = *recent;
    return true;
}

/* What is in no mapping may be no return address at all, and shows as it was recorded. */
static inline Location locate(Walker *walker, Mode mode, uint64_t address, bool skew)
{
    if (mode > MODE_KERNEL)
        return (Location){address + skew, mode == MODE_HYPERVISOR ? CODE_UNKNOWN : mode, 0};
    const Space space = mode == MODE_KERNEL ? walker->kernel_space : walker->user_space.now;
    LastMapping *last = &walker->last_mappings[mode];
    if (!holds(last, space, address) && !find_mapping(walker, space, address, last))
        return (Location){address + skew, mode, 0};
    return (Location){address + last->mapping.bias, last->mapping.code, skew};
}

static inline void push(Walker *walker, Location location)
{
    if (walker->depth < WALKER_MAX_DEPTH)
        walker->frames[walker->depth++] = location;
}

static bool is_mapped(Location location)
{
    return location.code >= CODE_FIRST_MAPPED;
}

/* Called with the user address at which a sample entered the kernel. */
static void follow_exec(Walker *walker, uint64_t address)
{
    ProcessSpace *space = &walker->user_space;
    Mapping found;
    if (space->before_exec && !spaces_find(&walker->machine->spaces, space->now, address, &found))
        space->now = space->before_exec;
    space->before_exec = SPACE_EMPTY;
}

static Mode mode_of_sample(const PerfSample *sample)
{
    switch (sample->mode) {
    case PERF_RECORD_MISC_KERNEL:
        return MODE_KERNEL;
    case PERF_RECORD_MISC_HYPERVISOR:
        return MODE_HYPERVISOR;
    case PERF_RECORD_MISC_GUEST_KERNEL:
        return MODE_GUEST_KERNEL;
    case PERF_RECORD_MISC_GUEST_USER:
        return MODE_GUEST;
    default:
        return MODE_USER;
    }
}

static Mode mode_of_marker(uint64_t marker)
{
    switch (marker) {
    case PERF_CONTEXT_KERNEL:
        return MODE_KERNEL;
    case PERF_CONTEXT_USER:
        return MODE_USER;
    case PERF_CONTEXT_GUEST_KERNEL:
        return MODE_GUEST_KERNEL;
    case PERF_CONTEXT_GUEST:
    case PERF_CONTEXT_GUEST_USER:
        return MODE_GUEST;
    default:
        return MODE_HYPERVISOR;
    }
}

/* The bulk of a chain: takes the return addresses that stay in the mapping of the last frame. */
static uint32_t push_neighbours(Walker *walker, Mode mode, Cursor *chain)
{
    if (!is_mapped(walker->frames[walker->depth - 1]))
        return 0;
    const Mapping mapping = walker->last_mappings[mode].mapping;
    const uint64_t end = MIN(mapping.end, (uint64_t)PERF_CONTEXT_MAX - 1);
    const size_t most =
        MIN(cursor_left(chain) / sizeof(uint64_t), WALKER_MAX_DEPTH - walker->depth);
    Location *frames = walker->frames + walker->depth;
    uint32_t count = 0;
    for (const uint8_t *next = chain->at; count < most; count++, next += sizeof(uint64_t)) {
        uint64_t address;
        memcpy(&address, next, sizeof address);
        if (address - 1 < mapping.start || address - 1 >= end)
            break;
        frames[count] = (Location){address - 1 + mapping.bias, mapping.code, true};
    }
    cursor_take(chain, count * sizeof(uint64_t));
    walker->depth += count;
    return count;
}

static void correct_interrupted_frames(Walker *walker)
{
    const Catalog *catalog = walker->machine->catalog;
    for (uint32_t i = 1; i < walker->depth; i++) {
        Location *frame = &walker->frames[i];
        if (!catalog_code(catalog, frame->code)->is_kernel)
            return;
        if (frame->skew &&
            interrupts_enter_at(&walker->interrupt_entries, catalog_code(catalog, frame[-1].code),
                                frame[-1].offset))
            *frame = locate(walker, MODE_KERNEL, frame->offset + 1, false);
    }
}

/* Adds the callers of the leaf, and returns how many of the chain's addresses are the user's. */
static uint32_t walk_chain(Walker *walker, const PerfSample *sample)
{
    const bool is_simpleperf = walker->machine->file->tool == TOOL_SIMPLEPERF;
    const Mode leaf_mode = mode_of_sample(sample);
    Mode mode = leaf_mode;
    bool is_first = true;   /* of the chain */
    bool is_return = false; /* simpleperf has already stepped its return addresses back */
    uint32_t user_frames = 0;
    for (Cursor chain = sample->chain; cursor_left(&chain);) {
        const uint64_t address = cursor_u64(&chain);
        if (address >= (uint64_t)PERF_CONTEXT_MAX) {
            mode = mode_of_marker(address);
            is_return = false;
            continue;
        }
        if (mode == MODE_USER && !user_frames++)
            follow_exec(walker, address);
        /* A chain starts with the leaf, or after a precise sample with where it was noticed. */
        const bool is_leaf =
            is_first && (address == sample->ip || (mode == leaf_mode && !is_simpleperf));
        if (!is_leaf)
            push(walker, locate(walker, mode, address - is_return, is_return));
        if (!is_leaf && is_return && walker->depth < WALKER_MAX_DEPTH)
            user_frames += push_neighbours(walker, mode, &chain) * (mode == MODE_USER);
        is_first = false;
        is_return = !is_simpleperf;
    }
    correct_interrupted_frames(walker);
    return user_frames;
}

/* A recorded chain does not say why it ends, so only the plain failures are known. */
static uint32_t judge_chain(const Walker *walker, const struct perf_event_attr *attr,
                            uint32_t user_frames)
{
    if (walker->depth == (attr->sample_max_stack ? attr->sample_max_stack : DEFAULT_MAX_CHAIN))
        return WALK_CHAIN_FULL;
    if (user_frames == 1 || (user_frames && !is_mapped(walker->frames[walker->depth - 1])))
        return WALK_CHAIN_BROKEN;
    return UNWIND_COMPLETE;
}

/* A frame mostly has the caller that it had last time, and that guess needs no hash. */
static inline KnownRule *find_known_rule(Walker *walker, const KnownRule *key)
{
    const uint32_t last = walker->last_rule;
    uint32_t index = walker->known_rules.count ? walker->known_rules.at[last].last_caller : 0;
    if (!index || memcmp(&walker->known_rules.at[index], key, sizeof key->location) != 0) {
        index = INTERN_BY(walker->known_rules, key, sizeof key->location);
        walker->known_rules.at[last].last_caller = index;
    }
    walker->last_rule = index;
    return &walker->known_rules.at[index];
}

static const UnwindRule *visit_frame(void *context, uint64_t address, bool is_return)
{
    (void)is_return;
    Walker *walker = context;
    if (walker->user_space.before_exec)
        follow_exec(walker, address);
    const KnownRule key = {.location = locate(walker, MODE_USER, address, false)};
    if (!is_mapped(key.location))
        return NULL;
    push(walker, key.location);
    KnownRule *known = find_known_rule(walker, &key);
    if (!known->rule) {
        const Code *code = catalog_code(walker->machine->catalog, key.location.code);
        known->rule = unwind_rules_find(walker->rules, code->binary, key.location.offset);
    }
    return known->rule;
}

static uint32_t unwind_user_stack(Walker *walker, const PerfSample *sample,
                                  const struct perf_event_attr *attr)
{
    const PerfFile *file = walker->machine->file;
    const bool leaf_is_user = mode_of_sample(sample) == MODE_USER;
    /* A kernel thread has no user stack, and a process that is exiting no longer has one. */
    if (!sample->register_abi || !cursor_left(&sample->stack))
        return leaf_is_user ? UNWIND_STACK_CUT : UNWIND_COMPLETE;
    const UnwindInput input = {
        .arch = file->arch,
        .abi = sample->register_abi,
        .register_mask = attr->sample_regs_user,
        .registers = sample->registers.at,
        .stack = sample->stack.at,
        .stack_size = cursor_left(&sample->stack),
        .dump_size = attr->sample_stack_user,
        .pointer_mask = file->notes ? file->notes->pointer_mask : 0,
    };
    /* Unwinding starts at the leaf again, which stays the sample's own address. */
    const Location leaf = walker->frames[0];
    if (leaf_is_user)
        walker->depth = 0;
    const UnwindEnd end = unwind_stack(&input, visit_frame, walker);
    walker->frames[0] = leaf;
    walker->depth = MAX(walker->depth, 1);
    return end;
}

/* The kernel's frames come from the chain, and the user's from the branch stack. False if the chain
 * has no user part to replace. */
static bool walk_lbr_stack(Walker *walker, const PerfSample *sample)
{
    PerfSample kernel_part = *sample;
    Cursor user_part = sample->chain;
    do {
        if (!cursor_left(&user_part))
            return false;
        kernel_part.chain.end = user_part.at;
    } while (cursor_u64(&user_part) != (uint64_t)PERF_CONTEXT_USER);
    walk_chain(walker, &kernel_part);

    Cursor calls = sample->branches;
    Cursor newest = calls;
    struct perf_branch_entry call;
    cursor_read(&newest, &call, sizeof call);
    if (mode_of_sample(sample) != MODE_USER) {
        const uint64_t entry = newest.failed ? cursor_u64(&user_part) : call.to;
        follow_exec(walker, entry);
        push(walker, locate(walker, MODE_USER, entry, false));
    }
    while (cursor_left(&calls)) {
        cursor_read(&calls, &call, sizeof call);
        push(walker, locate(walker, MODE_USER, call.from, false));
    }
    return true;
}

static uint32_t judge_traced_chain(TracedChain chain)
{
    if (chain == TRACED_CHAIN_WHOLE)
        return UNWIND_COMPLETE;
    return chain == TRACED_CHAIN_CUT ? WALK_TRACE_CUT : WALK_TRACE_GAP;
}

static uint32_t walk_callers(Walker *walker, const PerfSample *sample)
{
    const struct perf_event_attr *attr = &walker->machine->file->events[sample->event].attr;
    const bool has_dump = attr->sample_type & PERF_SAMPLE_STACK_USER;
    if (!has_dump && !(attr->sample_type & PERF_SAMPLE_CALLCHAIN) && !cursor_left(&sample->chain))
        return WALK_NO_STACK;
    if (perf_attr_has_lbr_stack(attr) && walk_lbr_stack(walker, sample))
        return cursor_left(&sample->branches) < LBR_DEPTH * sizeof(struct perf_branch_entry)
                   ? UNWIND_COMPLETE
                   : WALK_LBR_FULL;
    const uint32_t user_frames = walk_chain(walker, sample);
    if (sample->traced_chain)
        return judge_traced_chain(sample->traced_chain);
    if (has_dump && !user_frames)
        return unwind_user_stack(walker, sample, attr);
    return judge_chain(walker, attr, user_frames);
}

static void enter_process(Walker *walker, int32_t pid, uint64_t time)
{
    const Machine *machine = walker->machine;
    walker->kernel_space = machine_space(machine, MACHINE_KERNEL_PID, time).now;
    walker->user_space = pid == MACHINE_KERNEL_PID ? (ProcessSpace){SPACE_EMPTY, SPACE_EMPTY}
                                                   : machine_space(machine, pid, time);
    walker->depth = 0;
}

void walker_walk(Walker *walker, const PerfSample *sample, uint64_t time)
{
    const Mode mode = mode_of_sample(sample);
    enter_process(walker, sample->pid, time);
    if (mode == MODE_USER)
        walker->user_space.before_exec = SPACE_EMPTY;
    push(walker, locate(walker, mode, sample->ip, false));
    walker->end = walk_callers(walker, sample);

    uint32_t last = walker->depth - 1;
    while (last && !is_mapped(walker->frames[last]))
        last--;
    walker->last_code = walker->frames[last].code;
}

/* A branch does not say which of its ends are the kernel's. */
static Location locate_anywhere(Walker *walker, uint64_t address)
{
    const Location user = locate(walker, MODE_USER, address, false);
    if (is_mapped(user))
        return user;
    const Location kernel = locate(walker, MODE_KERNEL, address, false);
    return is_mapped(kernel) || address > INT64_MAX ? kernel : user;
}

void walker_walk_edge(Walker *walker, int32_t pid, uint64_t time, const uint64_t *from, uint64_t to)
{
    enter_process(walker, pid, time);
    push(walker, locate_anywhere(walker, to));
    if (from)
        push(walker, locate_anywhere(walker, *from));
    walker->end = WALK_NO_STACK;
}

static const struct {
    const char *cause, *fix;
} chain_ends[WALK_END_COUNT] = {
    [WALK_CHAIN_BROKEN] = {"the recorded call chain breaks off",
                           "record with --call-graph dwarf, or build with -fno-omit-frame-pointer"},
    [WALK_CHAIN_FULL] = {"the call chain reached the kernel's limit",
                         "raise kernel.perf_event_max_stack, or record with --call-graph dwarf"},
    [WALK_LBR_FULL] = {"the CPU's LBR holds no more calls", "record with --call-graph dwarf"},
    [WALK_TRACE_GAP] = {"their outer calls came before a gap in the trace",
                        "trace less at a time, and supply the code of every binary"},
    [WALK_TRACE_CUT] = {"the call chain reached the depth in --itrace", "raise the number after g"},
};

const char *walk_end_cause(uint32_t end)
{
    return end < UNWIND_END_COUNT ? unwind_end_cause((UnwindEnd)end) : chain_ends[end].cause;
}

const char *walk_end_fix(uint32_t end)
{
    return end < UNWIND_END_COUNT ? unwind_end_fix((UnwindEnd)end) : chain_ends[end].fix;
}
