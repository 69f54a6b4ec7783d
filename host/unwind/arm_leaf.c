#include "host/unwind/arm_leaf.h"

#include "host/object/plt.h"
#include "host/unwind/arm_code.h"
#include "host/unwind/exidx.h"

enum {
    MAX_STEPS = 128,
    MAX_FRAME_SIZE = 1 << 24,
};

/* Offsets count from the sampled value of register `base`, which is nearly always sp. */
typedef struct {
    uint64_t address;
    unsigned base;
    int32_t sp;
    int32_t highest_sp; /* what lies below it will have been popped, or is not pushed yet */
    int32_t slots[ARM_PC + 1];
    int32_t copies[ARM_PC + 1]; /* of sp, as a frame pointer is */
    unsigned saved, copied;     /* a bit for each register that has a slot, or is a copy */
} Path;

static void note_slot(Path *path, unsigned number, int32_t slot)
{
    if (slot < path->highest_sp)
        return;
    path->slots[number] = slot;
    path->saved |= 1U << number;
}

/* Returns whether the code returns. */
static bool follow(const Image *image, Path *path)
{
    const bool is_thumb = arm_code_is_thumb(image, path->address);
    for (unsigned steps = 0; steps < MAX_STEPS; steps++) {
        const ArmInstruction next = arm_code_decode(image, path->address, is_thumb);
        if (next.flow == ARM_RETURN)
            return true;
        if (next.flow == ARM_STOP || ABS((int64_t)path->sp + next.sp_change) > MAX_FRAME_SIZE)
            return false;
        if (next.flow == ARM_RESTORE_SP) {
            if (steps > 0)
                return false;
            path->base = next.other;
        } else if (next.flow == ARM_COPY_SP) {
            path->copies[next.other] = path->sp + next.distance % MAX_FRAME_SIZE;
            path->copied |= 1U << next.other;
        }
        int32_t slot = path->sp;
        for (unsigned rest = next.popped; rest; rest &= rest - 1, slot += ARM_WORD_SIZE)
            note_slot(path, MIN((unsigned)__builtin_ctz(rest), ARM_LR), slot);
        path->sp += next.sp_change;
        path->highest_sp = MAX(path->highest_sp, path->sp);
        path->address += next.flow == ARM_JUMP ? (uint64_t)next.distance : next.size;
        if (next.popped >> ARM_PC || plt_section_at(image, path->address))
            return true;
    }
    return false;
}

bool arm_leaf_compile(const Image *image, uint64_t address, RuleDraft *draft)
{
    Path path = {.address = address, .base = ARM_SP};
    int32_t cfa = 0;
    if (follow(image, &path)) {
        cfa = path.sp;
    } else {
        if (!exidx_compile(image, path.address, draft))
            return false;
        const ValueRule *entry = &draft->rule.cfa;
        if (entry->base == ARM_SP)
            cfa = path.sp + entry->offset;
        else if (path.copied >> entry->base & 1)
            cfa = path.copies[entry->base] + entry->offset;
        else
            return true; /* the frame pointer has been set, so the entry holds already */
        for (size_t i = 0; i < draft->rule.value_count; i++)
            note_slot(&path, MIN(draft->values[i].target, ARM_LR), cfa + draft->values[i].offset);
    }
    rule_start(draft, path.base, cfa, ARM_LR);
    for (unsigned number = 0; number <= ARM_LR; number++)
        if (path.saved >> number & 1)
            rule_set_saved(draft, number, path.slots[number] - cfa);
    return cfa >= 0;
}
