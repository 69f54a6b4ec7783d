/* The arm64 part of arm_code.h. Of the saved registers only the frame record's two matter. */
#include "host/unwind/arm_code.h"

enum {
    FP = 29,
    LR = 30,
    WORD_SIZE = 8,
    INSTRUCTION_SIZE = 4,
};

static ArmInstruction branch(ArmFlow flow, uint32_t field, unsigned bits)
{
    return (ArmInstruction){.flow = flow,
                            .distance = arm_sign_extend(field, bits) * INSTRUCTION_SIZE};
}

/* A load or store of `first` and perhaps `second`, at sp plus `offset`. */
static ArmInstruction transfer(uint32_t code, unsigned second, int32_t offset, int32_t sp_change)
{
    const unsigned first = code & 0x1f;
    const bool is_vector = code >> 26 & 1;
    const unsigned registers = is_vector ? 0 : (1U << first | 1U << second) & (1U << FP | 1U << LR);
    const bool is_load = code >> 22 & 1;
    return (ArmInstruction){.sp_change = sp_change,
                            .pushed = is_load ? 0 : registers,
                            .popped = is_load ? registers : 0,
                            .slot = offset + (registers >> first & 1 ? 0 : WORD_SIZE)};
}

static ArmInstruction decode(uint32_t code)
{
    const bool updates_sp = code >> 23 & 1;
    if (ARM_MATCHES(code, 0xfe0003e0, 0xa80003e0) || ARM_MATCHES(code, 0xfe0003e0, 0x6c0003e0)) {
        const int32_t offset = arm_sign_extend(code >> 15, 7) * WORD_SIZE; /* ldp, stp */
        const bool is_after = updates_sp && !(code >> 24 & 1);
        return transfer(code, code >> 10 & 0x1f, is_after ? 0 : offset, updates_sp ? offset : 0);
    }
    if (ARM_MATCHES(code, 0xfba007e0, 0xf80007e0)) { /* ldr, str, updating sp */
        const int32_t offset = arm_sign_extend(code >> 12, 9);
        return transfer(code, 0, code >> 11 & 1 ? offset : 0, offset);
    }
    if (ARM_MATCHES(code, 0xff8003e0, 0xf90003e0)) /* ldr, str */
        return transfer(code, 0, (int32_t)(code >> 10 & 0xfff) * WORD_SIZE, 0);
    if (ARM_MATCHES(code, 0xbf8003ff, 0x910003ff)) { /* add or sub sp, sp, #n */
        const int32_t size = (int32_t)((code >> 10 & 0xfff) << (code >> 22 & 1 ? 12 : 0));
        return (ArmInstruction){.sp_change = code >> 30 & 1 ? -size : size};
    }
    if (ARM_MATCHES(code, 0xfc000000, 0x14000000)) /* b */
        return branch(ARM_JUMP, code, 26);
    if (ARM_MATCHES(code, 0xff000000, 0x54000000) || ARM_MATCHES(code, 0x7e000000, 0x34000000))
        return branch(ARM_BRANCH, code >> 5, 19);  /* b on a condition, cbz, cbnz */
    if (ARM_MATCHES(code, 0x7e000000, 0x36000000)) /* tbz, tbnz */
        return branch(ARM_BRANCH, code >> 5, 14);
    if (ARM_MATCHES(code, 0xfc000000, 0x94000000) || ARM_MATCHES(code, 0xfeff0000, 0xd63f0000))
        return (ArmInstruction){.flow = ARM_CALL};
    if (code == 0xd65f03c0 || ARM_MATCHES(code, 0xfffffbff, 0xd65f0bff)) /* ret, retaa, retab */
        return (ArmInstruction){.flow = ARM_RETURN};
    const bool computes_sp =
        ARM_MATCHES(code, 0xbf80001f, 0x9100001f) || ARM_MATCHES(code, 0xbfe0001f, 0x8b20001f) ||
        ARM_MATCHES(code, 0xff80001f, 0x9200001f) || ARM_MATCHES(code, 0xfe8003e0, 0xac8003e0);
    const bool leaves = ARM_MATCHES(code, 0xfe000000, 0xd6000000) ||                  /* br */
                        ARM_MATCHES(code, 0xffe00000, 0xd4200000) || code >> 16 == 0; /* brk, udf */
    return (ArmInstruction){.flow = computes_sp || leaves ? ARM_STOP : ARM_GO_ON};
}

ArmInstruction arm64_code_decode(const Image *image, uint64_t address)
{
    Cursor code = image_bytes_at(image, address);
    ArmInstruction instruction = decode(cursor_u32(&code));
    instruction.size = INSTRUCTION_SIZE;
    return instruction;
}
