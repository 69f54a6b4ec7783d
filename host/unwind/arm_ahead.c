#include "host/unwind/arm_ahead.h"

#include "host/object/plt.h"
#include "host/unwind/arm_code.h"
#include "host/unwind/cpu.h"
#include "host/unwind/exidx.h"
#include "proto/intmap.h"

enum {
    MAX_STEPS = 4096,
    MAX_FORKS = 64,
    MAX_FRAME_SIZE = 1 << 24,
    MAX_PROLOGUE_DISTANCE = 8192,
};

/* Some registers, each with an offset. */
typedef struct {
    int32_t offsets[MAX_REGISTERS];
    unsigned members;
} Offsets;

/* One way ahead. Offsets count from where register `base`, nearly always sp, was at its start. */
typedef struct {
    uint64_t address;
    unsigned base;
    int32_t sp;
    int32_t highest_sp; /* what lies below it will have been popped, or is not pushed yet */
    Offsets saved;      /* before the path began, as its pops show */
    Offsets pushed;
    Offsets copies;   /* of sp, as a frame pointer is */
    bool has_lost_lr; /* to a call or a load, until it is popped */
    bool has_called;  /* so it may have left the function */
} Path;

typedef struct {
    const Image *image;
    const Cpu *cpu;
    bool is_thumb;
    uint64_t goal; /* of a path from the prologue; else zero */
    IntMap visited;
    Path forks[MAX_FORKS]; /* conditional branches that were not taken */
    size_t fork_count;
} Explorer;

typedef enum {
    PATH_GOES_ON,
    PATH_RETURNS,
    PATH_STOPS, /* where an entry, if there is one, is as good as it gets */
    PATH_ARRIVES,
    PATH_IS_FALSE,
} PathState;

static bool has(unsigned registers, unsigned number)
{
    return registers >> number & 1;
}

static void set_offset(Offsets *offsets, unsigned number, int32_t offset)
{
    offsets->offsets[number] = offset;
    offsets->members |= 1U << number;
}

static void note_saved(Path *path, unsigned number, int32_t slot)
{
    if (slot >= path->highest_sp && !has(path->pushed.members, number))
        set_offset(&path->saved, number, slot);
}

static ArmInstruction decode(const Explorer *explorer, uint64_t address)
{
    return explorer->image->arch == ARCH_ARM64
               ? arm64_code_decode(explorer->image, address)
               : arm_code_decode(explorer->image, address, explorer->is_thumb);
}

/* A pop into the pc takes what was pushed from lr. */
static void move_stack(const Cpu *cpu, Path *path, const ArmInstruction *instruction)
{
    int32_t slot = path->sp + instruction->slot;
    for (unsigned rest = instruction->pushed | instruction->popped; rest; rest &= rest - 1) {
        const unsigned number = MIN((unsigned)__builtin_ctz(rest), cpu->link);
        if (instruction->popped)
            note_saved(path, number, slot);
        else if (!has(path->pushed.members, number))
            set_offset(&path->pushed, number, slot);
        slot += (int32_t)cpu->word_size;
    }
    if (instruction->popped >> cpu->link)
        path->has_lost_lr = false;
    path->sp += instruction->sp_change;
    path->highest_sp = MAX(path->highest_sp, path->sp);
}

static void fork_path(Explorer *explorer, const Path *path, int32_t distance)
{
    if (explorer->fork_count == MAX_FORKS)
        return;
    Path *fork = &explorer->forks[explorer->fork_count++];
    *fork = *path;
    fork->address += (uint64_t)distance;
}

/* A call that never returns is followed by another function, which shows in how that treats lr. */
static PathState take_step(Explorer *explorer, Path *path)
{
    const Cpu *cpu = explorer->cpu;
    const ArmInstruction next = decode(explorer, path->address);
    if (next.flow == ARM_RETURN || plt_section_at(explorer->image, path->address))
        return path->has_lost_lr ? PATH_IS_FALSE : PATH_RETURNS;
    if ((has(next.pushed, cpu->link) && path->has_lost_lr) ||
        ABS((int64_t)path->sp + next.sp_change) > MAX_FRAME_SIZE)
        return PATH_IS_FALSE;
    if (next.flow == ARM_STOP || (next.flow == ARM_RESTORE_SP && explorer->visited.count > 1) ||
        (next.flow == ARM_CALL && exidx_covers(explorer->image, path->address)))
        return PATH_STOPS;
    if (next.flow == ARM_RESTORE_SP)
        path->base = next.other;
    else if (next.flow == ARM_COPY_SP)
        set_offset(&path->copies, next.other, path->sp + next.distance % MAX_FRAME_SIZE);
    else if (next.flow == ARM_BRANCH)
        fork_path(explorer, path, next.distance);
    path->has_called |= next.flow == ARM_CALL;
    path->has_lost_lr |= next.flow == ARM_CALL || next.flow == ARM_LOAD_LR;
    move_stack(cpu, path, &next);
    path->address += next.flow == ARM_JUMP ? (uint64_t)next.distance : next.size;
    return next.popped >> cpu->link > 1 ? PATH_RETURNS : PATH_GOES_ON;
}

/* Follows the latest fork to its end. */
static PathState follow(Explorer *explorer, Path *path)
{
    *path = explorer->forks[--explorer->fork_count];
    PathState state = PATH_GOES_ON;
    while (state == PATH_GOES_ON) {
        if (explorer->goal && path->address == explorer->goal)
            return PATH_ARRIVES;
        if (intmap_get(&explorer->visited, path->address) || explorer->visited.count == MAX_STEPS)
            return PATH_IS_FALSE;
        intmap_put(&explorer->visited, path->address, 1);
        state = take_step(explorer, path);
    }
    return state;
}

/* `slots` count from the place where the CFA is at `origin`. */
static bool write_rule(const Cpu *cpu, ValueRule cfa, const Offsets *slots, int32_t origin,
                       RuleDraft *draft)
{
    rule_start(draft, cfa.base, cfa.offset, cpu->link);
    for (unsigned number = 0; number <= cpu->link; number++)
        if (has(slots->members, number))
            rule_set_saved(draft, number, slots->offsets[number] - origin);
    return cfa.offset >= 0;
}

static bool write_rule_ahead(const Cpu *cpu, const Path *path, int32_t cfa, RuleDraft *draft)
{
    return write_rule(cpu, (ValueRule){.base = (uint8_t)path->base, .offset = cfa}, &path->saved,
                      cfa, draft);
}

/* The entry where the path stops, less what the path has yet to do. */
static bool join_entry(const Explorer *explorer, Path *path, RuleDraft *draft)
{
    if (!exidx_compile(explorer->image, path->address, draft))
        return false;
    const ValueRule *entry = &draft->rule.cfa;
    if (entry->base != ARM_SP && !has(path->copies.members, entry->base))
        return true; /* the frame pointer has been set, so the entry holds already */
    const int32_t cfa =
        entry->offset + (entry->base == ARM_SP ? path->sp : path->copies.offsets[entry->base]);
    for (size_t i = 0; i < draft->rule.value_count; i++)
        note_saved(path, MIN(draft->values[i].target, ARM_LR), cfa + draft->values[i].offset);
    return write_rule_ahead(explorer->cpu, path, cfa, draft);
}

static bool compile_to_return(Explorer *explorer, uint64_t address, RuleDraft *draft)
{
    const bool is_return = address % 2;
    Path path = {.address = address, .base = explorer->cpu->sp, .has_lost_lr = is_return};
    fork_path(explorer, &path, is_return);
    while (explorer->fork_count > 0) {
        const PathState state = follow(explorer, &path);
        if (state == PATH_RETURNS && write_rule_ahead(explorer->cpu, &path, path.sp, draft))
            return true;
        if (state == PATH_STOPS && !is_return && !path.has_called &&
            join_entry(explorer, &path, draft))
            return true;
    }
    return false;
}

/* The nearest push of lr before `address`, or zero. One of variable arguments may come first. */
static uint64_t find_prologue(const Explorer *explorer, uint64_t address)
{
    const uint64_t step = explorer->is_thumb ? 2 : ARM_WORD_SIZE;
    for (uint64_t back = step; back <= MIN(address, MAX_PROLOGUE_DISTANCE); back += step) {
        const uint64_t start = address - back;
        if (has(decode(explorer, start).pushed, ARM_LR))
            return decode(explorer, start - step).sp_change < 0 ? start - step : start;
    }
    return 0;
}

static bool compile_from_prologue(Explorer *explorer, uint64_t address, RuleDraft *draft)
{
    intmap_clear(&explorer->visited);
    explorer->goal = address + address % 2;
    Path path = {.address = find_prologue(explorer, explorer->goal), .base = ARM_SP};
    if (path.address)
        fork_path(explorer, &path, 0);
    while (explorer->fork_count > 0)
        if (follow(explorer, &path) == PATH_ARRIVES && has(path.pushed.members, ARM_LR) &&
            path.sp <= path.pushed.offsets[ARM_LR])
            return write_rule(explorer->cpu, (ValueRule){.base = ARM_SP, .offset = -path.sp},
                              &path.pushed, 0, draft);
    return false;
}

bool arm_ahead_compile(const Image *image, uint64_t address, RuleDraft *draft)
{
    const bool is_narrow = image->arch == ARCH_ARM;
    if (!is_narrow && image->arch != ARCH_ARM64)
        return false;
    if (address % 2 && exidx_compile(image, address, draft))
        return true;
    g_autofree Explorer *explorer = g_new0(Explorer, 1);
    explorer->image = image;
    explorer->cpu = cpu_for(image->arch, false);
    explorer->is_thumb = is_narrow && arm_code_is_thumb(image, address);
    /* On arm64 a function that never returns has a frame pointer to go by. */
    const bool found = compile_to_return(explorer, address, draft) ||
                       exidx_compile(image, address, draft) ||
                       (is_narrow && compile_from_prologue(explorer, address, draft));
    intmap_clear(&explorer->visited);
    return found;
}

bool arm_ahead_is_leaving(const Image *image, uint64_t address)
{
    if (image->arch != ARCH_ARM || address % 2)
        return false;
    const ArmInstruction next = arm_code_decode(image, address, arm_code_is_thumb(image, address));
    return next.flow == ARM_RETURN || next.popped >> ARM_LR;
}
