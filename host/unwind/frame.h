/* One frame's registers, and the copy of the stack that a walk reads. */
#pragma once

#include <string.h>

#include "host/unwind/rule.h"

typedef struct {
    uint64_t values[MAX_REGISTERS];
    uint64_t known; /* a bit for each */
} Registers;

typedef struct {
    const uint8_t *bytes;
    uint64_t start, size;
    unsigned word_size;
} StackCopy;

static inline bool registers_has(const Registers *registers, unsigned number)
{
    return registers->known >> number & 1;
}

static inline void registers_set(Registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= (uint64_t)1 << number;
}

static inline void registers_forget(Registers *registers, unsigned number)
{
    registers->known &= ~((uint64_t)1 << number);
}

static inline bool stack_read(const StackCopy *stack, uint64_t address, uint64_t *word)
{
    const uint64_t offset = address - stack->start;
    if (offset >= stack->size || stack->size - offset < stack->word_size)
        return false;
    if (stack->word_size == sizeof(uint64_t)) {
        memcpy(word, stack->bytes + offset, sizeof *word);
    } else {
        uint32_t narrow;
        memcpy(&narrow, stack->bytes + offset, sizeof narrow);
        *word = narrow;
    }
    return true;
}
