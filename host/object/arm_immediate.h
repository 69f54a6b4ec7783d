/* The constant of an ARM data-processing instruction: eight bits, rotated. */
#pragma once

#include <stdint.h>

static inline uint32_t arm_immediate(uint32_t instruction)
{
    const uint32_t value = instruction & 0xff;
    const uint32_t rotation = (instruction >> 8 & 0xf) * 2;
    return value >> rotation | value << (-rotation & 31);
}
