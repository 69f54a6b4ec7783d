/* Just enough of ARM, Thumb and arm64 instructions to follow the stack pointer through them. */
#pragma once

#include "host/object/image.h"

enum {
    ARM_SP = 13,
    ARM_LR = 14,
    ARM_PC = 15,
    ARM_WORD_SIZE = 4,
};

typedef enum {
    ARM_GO_ON,
    ARM_JUMP,   /* by `distance` from this instruction */
    ARM_BRANCH, /* the same, on a condition */
    ARM_CALL,
    ARM_LOAD_LR,
    ARM_RETURN,     /* to lr */
    ARM_COPY_SP,    /* register `other` becomes sp plus `distance` */
    ARM_RESTORE_SP, /* sp becomes register `other` */
    ARM_STOP,       /* a change of sp or pc that cannot be followed */
} ArmFlow;

typedef struct {
    ArmFlow flow;
    unsigned size;
    int32_t distance;
    unsigned other;
    int32_t sp_change;
    unsigned pushed, popped; /* a bit for each register */
    int32_t slot;            /* of the first of those, from the old sp; the others follow it */
} ArmInstruction;

#define ARM_MATCHES(code, mask, pattern) (((code) & (mask)) == (pattern))

static inline int32_t arm_sign_extend(uint32_t value, unsigned bits)
{
    return (int32_t)(value << (32 - bits)) >> (32 - bits);
}

/* Samples do not hold the mode. Nearly every ARM instruction starts with the condition "always",
 * and few words of Thumb code look like that. An odd `address` is a return address less one. */
bool arm_code_is_thumb(const Image *image, uint64_t address);

ArmInstruction arm_code_decode(const Image *image, uint64_t address, bool is_thumb);
ArmInstruction arm64_code_decode(const Image *image, uint64_t address);
