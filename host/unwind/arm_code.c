#include "host/unwind/arm_code.h"

#include "host/object/arm_immediate.h"

enum {
    NEAR_WORDS = 12,
    FAR_WORDS = 48,
    SURELY_ARM_PERCENT = 66,
    LIKELY_ARM_PERCENT = 40,
    CONDITION_ALWAYS = 0xe,
    ARM_PC_BIAS = 8,
    THUMB_PC_BIAS = 4,
    FIRST_WIDE_THUMB = 0xe800,
};

#define STOP ((ArmInstruction){.flow = ARM_STOP})
#define CALL ((ArmInstruction){.flow = ARM_CALL})
#define GO_ON ((ArmInstruction){.flow = ARM_GO_ON})

static unsigned percent_unconditional(const Image *image, uint64_t address, unsigned words)
{
    Cursor code = image_bytes_at(image, address - (uint64_t)words / 3 * ARM_WORD_SIZE);
    unsigned count = 0;
    for (unsigned i = 0; i < words; i++)
        count += cursor_u32(&code) >> 28 == CONDITION_ALWAYS;
    return 100 * count / words;
}

static bool is_call(const Image *image, uint64_t end, unsigned size, bool is_thumb)
{
    const ArmInstruction instruction = arm_code_decode(image, end - size, is_thumb);
    return instruction.flow == ARM_CALL && instruction.size == size;
}

bool arm_code_is_thumb(const Image *image, uint64_t address)
{
    const bool is_return = address % 2;
    address += is_return;
    if (address % ARM_WORD_SIZE)
        return true;
    const bool follows_thumb_call =
        is_call(image, address, 2, true) || is_call(image, address, 4, true);
    if (is_return && follows_thumb_call != is_call(image, address, 4, false))
        return follows_thumb_call;
    /* The nearest words decide if they can, since a neighbour may be in the other mode. */
    const unsigned near = percent_unconditional(image, address, NEAR_WORDS);
    if (near == 0 || near >= SURELY_ARM_PERCENT)
        return near == 0;
    return percent_unconditional(image, address, FAR_WORDS) < LIKELY_ARM_PERCENT;
}

static ArmInstruction move_sp(uint32_t bytes, bool is_up)
{
    return (ArmInstruction){.sp_change = (int32_t)(is_up ? bytes : -bytes)};
}

static ArmInstruction push(unsigned registers)
{
    return (ArmInstruction){.sp_change = -__builtin_popcount(registers) * ARM_WORD_SIZE,
                            .pushed = registers};
}

static ArmInstruction pop(unsigned registers)
{
    return (ArmInstruction){.sp_change = -push(registers).sp_change, .popped = registers};
}

static ArmInstruction jump(int32_t distance, bool is_conditional)
{
    return (ArmInstruction){.flow = is_conditional ? ARM_BRANCH : ARM_JUMP, .distance = distance};
}

static ArmInstruction copy_sp(unsigned target, uint32_t distance)
{
    return (ArmInstruction){.flow = ARM_COPY_SP, .other = target, .distance = (int32_t)distance};
}

static ArmInstruction decode_narrow(uint32_t code)
{
    const unsigned extra = code >> 8 & 1;
    if (ARM_MATCHES(code, 0xfe00, 0xb400))
        return push((code & 0xff) | extra << ARM_LR);
    if (ARM_MATCHES(code, 0xfe00, 0xbc00))
        return pop((code & 0xff) | extra << ARM_PC);
    if (ARM_MATCHES(code, 0xff00, 0xb000)) /* add or sub sp, #n */
        return move_sp((code & 0x7f) * ARM_WORD_SIZE, !(code & 0x80));
    if (ARM_MATCHES(code, 0xf800, 0xe000)) /* b */
        return jump(THUMB_PC_BIAS + arm_sign_extend(code << 1, 12), false);
    if (ARM_MATCHES(code, 0xf000, 0xd000) &&
        !ARM_MATCHES(code, 0xfe00, 0xde00)) /* b, on a condition */
        return jump(THUMB_PC_BIAS + arm_sign_extend(code << 1, 9), true);
    if (ARM_MATCHES(code, 0xf500, 0xb100)) /* cbz, cbnz */
        return jump(THUMB_PC_BIAS + (int32_t)((code >> 3 & 0x40) | (code >> 2 & 0x3e)), true);
    if (ARM_MATCHES(code, 0xff80, 0x4780)) /* blx */
        return CALL;
    if (ARM_MATCHES(code, 0xf800, 0xa800)) /* add rN, sp, #n */
        return copy_sp(code >> 8 & 7, (code & 0xff) * ARM_WORD_SIZE);
    if (ARM_MATCHES(code, 0xfff8, 0x4668)) /* mov rN, sp */
        return copy_sp(code & 7, 0);
    if (ARM_MATCHES(code, 0xff87, 0x4685)) /* mov sp, rN */
        return (ArmInstruction){.flow = ARM_RESTORE_SP, .other = code >> 3 & 0xf};
    if (code == 0x4770) /* bx lr */
        return (ArmInstruction){.flow = ARM_RETURN};
    /* bx; add or mov to sp or pc; udf */
    return ARM_MATCHES(code, 0xff00, 0x4700) || ARM_MATCHES(code, 0xfd85, 0x4485) ||
                   ARM_MATCHES(code, 0xff00, 0xde00)
               ? STOP
               : GO_ON;
}

static uint32_t thumb_immediate(uint32_t code, bool is_rotated)
{
    const uint32_t field = (code >> 26 & 1) << 11 | (code >> 12 & 7) << 8 | (code & 0xff);
    return is_rotated && field >> 10 ? (0x80 | (field & 0x7f)) << (32 - (field >> 7)) : field;
}

static int32_t thumb_branch_distance(uint32_t code)
{
    const uint32_t sign = code >> 26 & 1;
    const uint32_t high = sign << 2 | (~(code >> 13 ^ sign) & 1) << 1 | (~(code >> 11 ^ sign) & 1);
    return THUMB_PC_BIAS +
           arm_sign_extend(high << 22 | (code >> 16 & 0x3ff) << 12 | (code & 0x7ff) << 1, 25);
}

static int32_t thumb_conditional_distance(uint32_t code)
{
    const uint32_t high = (code >> 26 & 1) << 2 | (code >> 11 & 1) << 1 | (code >> 13 & 1);
    return THUMB_PC_BIAS +
           arm_sign_extend(high << 18 | (code >> 16 & 0x3f) << 12 | (code & 0x7ff) << 1, 21);
}

static ArmInstruction load(unsigned target)
{
    if (target == ARM_LR)
        return (ArmInstruction){.flow = ARM_LOAD_LR};
    return target < ARM_SP ? GO_ON : STOP;
}

/* These are alike in both modes. Returns false for the others. */
static bool decode_shared(uint32_t code, ArmInstruction *instruction)
{
    if (ARM_MATCHES(code, 0x0fbf0e00, 0x0d2d0a00) || ARM_MATCHES(code, 0x0fbf0e00, 0x0cbd0a00))
        *instruction = move_sp((code & 0xff) * ARM_WORD_SIZE, code >> 23 & 1); /* vpush, vpop */
    else if (ARM_MATCHES(code, 0x0fff0000, 0x092d0000))
        *instruction = push(code & 0xffff);
    else if (ARM_MATCHES(code, 0x0fff0000, 0x08bd0000))
        *instruction = pop(code & 0xffff);
    else
        return false;
    return true;
}

/* `code` has the first halfword on top. */
static ArmInstruction decode_wide(uint32_t code)
{
    ArmInstruction shared;
    const unsigned target = code >> 12 & 0xf;
    if (code >> 28 == CONDITION_ALWAYS && decode_shared(code, &shared))
        return shared;
    if (ARM_MATCHES(code, 0xffff0f00, 0xf84d0d00)) /* str rN, [sp, #-n]! */
        return (ArmInstruction){.sp_change = -(int32_t)(code & 0xff), .pushed = 1U << target};
    if (ARM_MATCHES(code, 0xffff0f00, 0xf85d0b00)) /* ldr rN, [sp], #n */
        return (ArmInstruction){.sp_change = (int32_t)(code & 0xff), .popped = 1U << target};
    if (ARM_MATCHES(code, 0xfbef8f00, 0xf10d0d00) || ARM_MATCHES(code, 0xfbef8f00, 0xf1ad0d00) ||
        ARM_MATCHES(code, 0xfbff8f00, 0xf20d0d00) || ARM_MATCHES(code, 0xfbff8f00, 0xf2ad0d00))
        return move_sp(thumb_immediate(code, !(code >> 25 & 1)), !(code >> 23 & 1)); /* add, sub */
    if (ARM_MATCHES(code, 0xf800d000, 0xf0009000))                                   /* b.w */
        return jump(thumb_branch_distance(code), false);
    if (ARM_MATCHES(code, 0xf800d000, 0xf0008000) && !ARM_MATCHES(code, 0x03800000, 0x03800000))
        return jump(thumb_conditional_distance(code), true);
    if (ARM_MATCHES(code, 0xf800c000, 0xf000c000)) /* bl, blx */
        return CALL;
    const bool is_table_branch = ARM_MATCHES(code, 0xfff0ffe0, 0xe8d0f000);
    const bool computes_sp =
        ARM_MATCHES(code, 0xf8008f00, 0xf0000d00) || ARM_MATCHES(code, 0xfe000f00, 0xea000d00);
    const bool updates_sp_base = ARM_MATCHES(code, 0xfe2f0000, 0xe82d0000);
    if (is_table_branch || computes_sp || updates_sp_base)
        return STOP;
    return ARM_MATCHES(code, 0xff700000, 0xf8500000) ? load(target) : GO_ON;
}

static ArmInstruction decode_arm(uint32_t code)
{
    ArmInstruction shared;
    const unsigned target = code >> 12 & 0xf;
    if (code >> 28 > CONDITION_ALWAYS) /* blx, or a vector instruction */
        return ARM_MATCHES(code, 0x0e000000, 0x0a000000) ? CALL : GO_ON;
    if (decode_shared(code, &shared))
        return shared;
    if (ARM_MATCHES(code, 0x0fff0000, 0x052d0000)) /* str rN, [sp, #-n]! */
        return (ArmInstruction){.sp_change = -(int32_t)(code & 0xfff), .pushed = 1U << target};
    if (ARM_MATCHES(code, 0x0fff0000, 0x049d0000)) /* ldr rN, [sp], #n */
        return (ArmInstruction){.sp_change = (int32_t)(code & 0xfff), .popped = 1U << target};
    if (ARM_MATCHES(code, 0x0ffff000, 0x028dd000) || ARM_MATCHES(code, 0x0ffff000, 0x024dd000))
        return move_sp(arm_immediate(code), code >> 23 & 1); /* add, sub */
    if (ARM_MATCHES(code, 0x0ffff000, 0x028db000) || ARM_MATCHES(code, 0x0fffffff, 0x01a0b00d))
        return copy_sp(target, code >> 25 & 1 ? arm_immediate(code) : 0); /* add, mov to fp */
    if (ARM_MATCHES(code, 0x0fffffff, 0x012fff1e))                        /* bx lr */
        return (ArmInstruction){.flow = ARM_RETURN};
    if (ARM_MATCHES(code, 0x0f000000, 0x0a000000)) /* b */
        return jump(ARM_PC_BIAS + arm_sign_extend(code << 2, 26), code >> 28 != CONDITION_ALWAYS);
    if (ARM_MATCHES(code, 0x0f000000, 0x0b000000) || ARM_MATCHES(code, 0x0ffffff0, 0x012fff30))
        return CALL;
    const bool computes_sp_or_pc =
        ARM_MATCHES(code, 0x0c000000, 0) && (target == ARM_SP || target == ARM_PC);
    const bool updates_sp_base =
        ARM_MATCHES(code, 0x0d2f0000, 0x012d0000) || ARM_MATCHES(code, 0x0f0f0090, 0x000d0090);
    const bool loads_many_with_pc = ARM_MATCHES(code, 0x0e108000, 0x08108000);
    if (computes_sp_or_pc || updates_sp_base || loads_many_with_pc)
        return STOP;
    return ARM_MATCHES(code, 0x0c100000, 0x04100000) ? load(target) : GO_ON;
}

ArmInstruction arm_code_decode(const Image *image, uint64_t address, bool is_thumb)
{
    Cursor code = image_bytes_at(image, address);
    const uint8_t *start = code.at;
    const uint32_t first = is_thumb ? cursor_u16(&code) : cursor_u32(&code);
    ArmInstruction instruction;
    if (!is_thumb)
        instruction = decode_arm(first);
    else if (first < FIRST_WIDE_THUMB)
        instruction = decode_narrow(first);
    else
        instruction = decode_wide(first << 16 | cursor_u16(&code));
    instruction.slot = MIN(instruction.sp_change, 0);
    instruction.size = (unsigned)(code.at - start);
    return code.failed ? STOP : instruction;
}
