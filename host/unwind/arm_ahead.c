#include "host/unwind/arm_ahead.h"

#include "host/object/plt.h"
#include "host/unwind/arm_code.h"
#include "host/unwind/exidx.h"
#include "proto/intmap.h"

enum {
    MAX_STEPS = 4096,
    MAX_FORKS = 64,
    MAX_FRAME_SIZE = 1 << 24,
};

/* One way ahead. Offsets count from the frame's value of register `base`, nearly always sp. */
typedef struct {
    uint64_t address;
    unsigned base;
    int32_t sp;
    int32_t highest_sp; /* what lies below it will have been popped, or is not pushed yet */
    int32_t slots[ARM_PC + 1];
    int32_t copies[ARM_PC + 1]; /* of sp, as a frame pointer is */
    unsigned saved, copied;     /* a bit for each register that has a slot, or is a copy */
    bool has_lost_lr;           /* to a call or a load, until it is popped */
    bool has_called;            /* so it may have left the function */
} Path;

typedef struct {
    const Image *image;
    bool is_thumb;
    IntMap visited;
    Path forks[MAX_FORKS]; /* conditional branches that were not taken */
    size_t fork_count;
} Explorer;

typedef enum {
    PATH_GOES_ON,
    PATH_RETURNS,
    PATH_STOPS, /* where an entry, if there is one, is as good as it gets */
    PATH_IS_FALSE,
} PathState;

static void note_slot(Path *path, unsigned number, int32_t slot)
{
    if (slot < path->highest_sp)
        return;
    path->slots[number] = slot;
    path->saved |= 1U << number;
}

static void move_stack(Path *path, const ArmInstruction *instruction)
{
    int32_t slot = path->sp;
    for (unsigned rest = instruction->popped; rest; rest &= rest - 1, slot += ARM_WORD_SIZE)
        note_slot(path, MIN((unsigned)__builtin_ctz(rest), ARM_LR), slot);
    if (instruction->popped >> ARM_LR)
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
    const ArmInstruction next = arm_code_decode(explorer->image, path->address, explorer->is_thumb);
    if (next.flow == ARM_RETURN || plt_section_at(explorer->image, path->address))
        return path->has_lost_lr ? PATH_IS_FALSE : PATH_RETURNS;
    if ((next.pushed >> ARM_LR && path->has_lost_lr) ||
        ABS((int64_t)path->sp + next.sp_change) > MAX_FRAME_SIZE)
        return PATH_IS_FALSE;
    if (next.flow == ARM_STOP || (next.flow == ARM_RESTORE_SP && explorer->visited.count > 1) ||
        (next.flow == ARM_CALL && exidx_covers(explorer->image, path->address)))
        return PATH_STOPS;
    if (next.flow == ARM_RESTORE_SP) {
        path->base = next.other;
    } else if (next.flow == ARM_COPY_SP) {
        path->copies[next.other] = path->sp + next.distance % MAX_FRAME_SIZE;
        path->copied |= 1U << next.other;
    } else if (next.flow == ARM_BRANCH) {
        fork_path(explorer, path, next.distance);
    }
    path->has_called |= next.flow == ARM_CALL;
    path->has_lost_lr |= next.flow == ARM_CALL || next.flow == ARM_LOAD_LR;
    move_stack(path, &next);
    path->address += next.flow == ARM_JUMP ? (uint64_t)next.distance : next.size;
    return next.popped >> ARM_PC ? PATH_RETURNS : PATH_GOES_ON;
}

static PathState follow(Explorer *explorer, Path *path)
{
    PathState state = PATH_GOES_ON;
    while (state == PATH_GOES_ON) {
        if (intmap_get(&explorer->visited, path->address) || explorer->visited.count == MAX_STEPS)
            return PATH_IS_FALSE;
        intmap_put(&explorer->visited, path->address, 1);
        state = take_step(explorer, path);
    }
    return state;
}

static bool write_rule(const Path *path, int32_t cfa, RuleDraft *draft)
{
    rule_start(draft, path->base, cfa, ARM_LR);
    for (unsigned number = 0; number <= ARM_LR; number++)
        if (path->saved >> number & 1)
            rule_set_saved(draft, number, path->slots[number] - cfa);
    return cfa >= 0;
}

/* The entry where the path stops, less what the path has yet to do. */
static bool join_entry(const Image *image, Path *path, RuleDraft *draft)
{
    if (!exidx_compile(image, path->address, draft))
        return false;
    const ValueRule *entry = &draft->rule.cfa;
    if (entry->base != ARM_SP && !(path->copied >> entry->base & 1))
        return true; /* the frame pointer has been set, so the entry holds already */
    const int32_t cfa =
        entry->offset + (entry->base == ARM_SP ? path->sp : path->copies[entry->base]);
    for (size_t i = 0; i < draft->rule.value_count; i++)
        note_slot(path, MIN(draft->values[i].target, ARM_LR), cfa + draft->values[i].offset);
    return write_rule(path, cfa, draft);
}

bool arm_ahead_compile(const Image *image, uint64_t address, RuleDraft *draft)
{
    const bool is_return = address % 2;
    if (is_return && exidx_compile(image, address, draft))
        return true;
    g_autofree Explorer *explorer = g_new0(Explorer, 1);
    explorer->image = image;
    explorer->is_thumb = arm_code_is_thumb(image, address + is_return);
    fork_path(explorer, &(Path){.address = address, .base = ARM_SP, .has_lost_lr = is_return},
              is_return);
    bool found = false;
    while (!found && explorer->fork_count > 0) {
        Path path = explorer->forks[--explorer->fork_count];
        const PathState state = follow(explorer, &path);
        found = state == PATH_RETURNS ? write_rule(&path, path.sp, draft)
                                      : state == PATH_STOPS && !is_return && !path.has_called &&
                                            join_entry(image, &path, draft);
    }
    intmap_clear(&explorer->visited);
    return found || exidx_compile(image, address, draft);
}

bool arm_ahead_is_leaving(const Image *image, uint64_t address)
{
    if (image->arch != ARCH_ARM || address % 2)
        return false;
    const ArmInstruction next = arm_code_decode(image, address, arm_code_is_thumb(image, address));
    return next.flow == ARM_RETURN || next.popped >> ARM_LR;
}
