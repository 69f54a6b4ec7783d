/* DWARF expressions, which about one rule in a hundred needs: PLT stubs, realigned stacks, signal
 * frames and hand-written assembly. */
#pragma once

#include "host/unwind/frame.h"

typedef enum {
    EXPRESSION_DONE,
    EXPRESSION_OFF_STACK, /* it reads memory that the sample does not hold */
    EXPRESSION_FAILED,
} ExpressionOutcome;

typedef struct {
    const Registers *registers;
    const StackCopy *stack;
    uint64_t cfa;
} ExpressionInput;

ExpressionOutcome expression_evaluate(const Dwarf_Op *operations, size_t count,
                                      const ExpressionInput *input, uint64_t *result);
