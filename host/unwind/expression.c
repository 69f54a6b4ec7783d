#include "host/unwind/expression.h"

#include <dwarf.h>

enum {
    MAX_DEPTH = 16,
    MAX_STEPS = 256,
    BRANCH_SIZE = 3,
    WORD_BITS = 64,
};

typedef struct {
    const ExpressionInput *input;
    uint64_t values[MAX_DEPTH];
    size_t depth;
    ExpressionOutcome outcome;
} Machine;

static void fail(Machine *machine, ExpressionOutcome outcome)
{
    if (machine->outcome == EXPRESSION_DONE)
        machine->outcome = outcome;
}

static void push(Machine *machine, uint64_t value)
{
    if (machine->depth < MAX_DEPTH)
        machine->values[machine->depth++] = value;
    else
        fail(machine, EXPRESSION_FAILED);
}

static uint64_t peek(Machine *machine, uint64_t below_top)
{
    if (below_top < machine->depth)
        return machine->values[machine->depth - 1 - below_top];
    fail(machine, EXPRESSION_FAILED);
    return 0;
}

static uint64_t pop(Machine *machine)
{
    const uint64_t value = peek(machine, 0);
    machine->depth -= machine->depth > 0;
    return value;
}

static void push_register(Machine *machine, uint64_t number, uint64_t offset)
{
    const Registers *registers = machine->input->registers;
    if (number < MAX_REGISTERS && registers_has(registers, (unsigned)number))
        push(machine, registers->values[number] + offset);
    else
        fail(machine, EXPRESSION_FAILED);
}

static void dereference(Machine *machine)
{
    uint64_t word = 0;
    if (!stack_read(machine->input->stack, pop(machine), &word))
        fail(machine, EXPRESSION_OFF_STACK);
    push(machine, word);
}

static uint64_t combine(Machine *machine, uint8_t atom, uint64_t left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_shl:
        return right < WORD_BITS ? left << right : 0;
    case DW_OP_shr:
        return right < WORD_BITS ? left >> right : 0;
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    default:
        fail(machine, EXPRESSION_FAILED);
        return 0;
    }
}

static void execute(Machine *machine, const Dwarf_Op *operation)
{
    const uint8_t atom = operation->atom;
    switch (atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        push(machine, (uint64_t)(atom - DW_OP_lit0));
        break;
    case DW_OP_const1u ... DW_OP_consts:
        push(machine, operation->number);
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        push_register(machine, (uint64_t)(atom - DW_OP_breg0), operation->number);
        break;
    case DW_OP_bregx:
        push_register(machine, operation->number, operation->number2);
        break;
    case DW_OP_call_frame_cfa:
        push(machine, machine->input->cfa);
        break;
    case DW_OP_deref:
        dereference(machine);
        break;
    case DW_OP_plus_uconst:
        push(machine, pop(machine) + operation->number);
        break;
    case DW_OP_dup:
    case DW_OP_over:
        push(machine, peek(machine, atom == DW_OP_over));
        break;
    case DW_OP_drop:
        pop(machine);
        break;
    case DW_OP_nop:
        break;
    default: {
        const uint64_t right = pop(machine);
        const uint64_t left = pop(machine);
        push(machine, combine(machine, atom, left, right));
    }
    }
}

/* The index of the operation that a branch leads to; `count` for the end. */
static size_t branch_target(const Dwarf_Op *operations, size_t count, const Dwarf_Op *branch)
{
    const uint64_t offset = branch->offset + BRANCH_SIZE + (uint64_t)(int16_t)branch->number;
    size_t index = operations[0].atom == DW_OP_call_frame_cfa; /* libdw put it there */
    while (index < count && operations[index].offset < offset)
        index++;
    return index;
}

ExpressionOutcome expression_evaluate(const Dwarf_Op *operations, size_t count,
                                      const ExpressionInput *input, uint64_t *result)
{
    Machine machine = {.input = input};
    size_t next = 0;
    for (unsigned steps = 0; next < count && machine.outcome == EXPRESSION_DONE; steps++) {
        const Dwarf_Op *operation = &operations[next++];
        if (steps == MAX_STEPS)
            return EXPRESSION_FAILED;
        if (operation->atom != DW_OP_skip && operation->atom != DW_OP_bra)
            execute(&machine, operation);
        else if (operation->atom == DW_OP_skip || pop(&machine))
            next = branch_target(operations, count, operation);
    }
    *result = pop(&machine);
    return machine.outcome;
}
