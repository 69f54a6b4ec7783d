/* The walk: applies each frame's rule to get the next frame. */
#include <linux/perf_event.h>

#include "host/base/prefetch.h"
#include "host/unwind/cpu.h"
#include "host/unwind/expression.h"

enum {
    /* How far above the stack pointer a frame pointer can plausibly be. */
    MAX_FRAME_SIZE = 1 << 20,
    PREFETCHED_STACK = 2048,
};

/* What a step returns when there is a next frame. */
#define GO_ON UNWIND_END_COUNT

typedef struct {
    const Cpu *cpu;
    Registers registers;
    StackCopy stack;
    bool is_stack_whole;  /* the copy ends where the stack does, not where the dump does */
    bool was_interrupted; /* the frame is a leaf, or a signal came; else it is making a call */
    bool is_sp_exact;     /* a frame record gives arm64's only as a lower bound */
} Walk;

static bool load_registers(Walk *walk, const UnwindInput *input)
{
    const Cpu *cpu = walk->cpu;
    const uint8_t *next = input->registers;
    walk->registers.known = 0;
    for (uint64_t mask = input->register_mask; mask; mask &= mask - 1, next += sizeof(uint64_t)) {
        const unsigned index = (unsigned)__builtin_ctzll(mask);
        if (index >= cpu->sampled_count || cpu->sampled[index] == NO_REGISTER)
            continue;
        uint64_t value;
        memcpy(&value, next, sizeof value);
        registers_set(&walk->registers, cpu->sampled[index],
                      cpu->word_size == sizeof value ? value : (uint32_t)value);
    }
    return registers_has(&walk->registers, cpu->sp) && registers_has(&walk->registers, cpu->pc);
}

static UnwindEnd evaluate(const Walk *walk, const UnwindRule *rule, const ValueRule *value,
                          uint64_t cfa, uint64_t *result)
{
    if (value->kind == VALUE_AT_OFFSET)
        return stack_read(&walk->stack, cfa + (uint64_t)value->offset, result) ? GO_ON
                                                                               : UNWIND_STACK_CUT;
    if (value->kind == VALUE_OFFSET) {
        if (!registers_has(&walk->registers, value->base))
            return UNWIND_BAD_RULE;
        *result = walk->registers.values[value->base] + (uint64_t)value->offset;
        return GO_ON;
    }
    const ExpressionInput input = {&walk->registers, &walk->stack, cfa};
    switch (
        expression_evaluate(rule_operations(rule) + value->offset, value->count, &input, result)) {
    case EXPRESSION_DONE:
        return GO_ON;
    case EXPRESSION_OFF_STACK:
        return UNWIND_STACK_CUT;
    default:
        return UNWIND_BAD_RULE;
    }
}

/* A function that saves the frame pointer points it at that slot, which gives the CFA. */
static UnwindEnd find_cfa_from_record(const Walk *walk, const UnwindRule *rule, uint64_t *cfa)
{
    for (size_t i = 0; i < rule->value_count; i++) {
        const ValueRule *value = &rule_values(rule)[i];
        if (value->target == walk->cpu->fp && value->kind == VALUE_AT_OFFSET) {
            /* A signal frame's record is the one that the kernel adds, elsewhere. */
            *cfa = walk->registers.values[walk->cpu->fp] - (uint64_t)value->offset;
            return rule->is_signal_frame ? UNWIND_NO_TABLES : GO_ON;
        }
    }
    return UNWIND_NO_TABLES;
}

static UnwindEnd find_cfa(const Walk *walk, const UnwindRule *rule, uint64_t *cfa)
{
    if (!walk->is_sp_exact && rule->cfa.base != walk->cpu->fp)
        return find_cfa_from_record(walk, rule, cfa);
    return evaluate(walk, rule, &rule->cfa, 0, cfa);
}

/* The common case, which can work in place. */
static UnwindEnd restore_saved(Walk *walk, const UnwindRule *rule, uint64_t cfa)
{
    Registers *registers = &walk->registers;
    const uint64_t sp = registers->values[walk->cpu->sp];
    const ValueRule *values = rule_values(rule);
    registers->values[walk->cpu->sp] = cfa;
    for (size_t i = 0; i < rule->value_count; i++) {
        const uint64_t address = cfa + (uint64_t)values[i].offset;
        const unsigned target = values[i].target;
        uint64_t word;
        if (stack_read(&walk->stack, address, &word))
            registers_set(registers, target, word);
        else if (target == rule->return_register || target == walk->cpu->sp)
            return address < sp ? UNWIND_BAD_RULE : UNWIND_STACK_CUT;
        else if (address >= sp) /* else an epilogue has popped it, which x86 tables do not say */
            registers_forget(registers, target);
    }
    return GO_ON;
}

static UnwindEnd restore_computed(Walk *walk, const UnwindRule *rule, uint64_t cfa)
{
    Registers next = walk->registers;
    next.values[walk->cpu->sp] = cfa;
    for (size_t i = 0; i < rule->value_count; i++) {
        const ValueRule *value = &rule_values(rule)[i];
        uint64_t word = 0;
        const UnwindEnd end = evaluate(walk, rule, value, cfa, &word);
        if (end == GO_ON)
            registers_set(&next, value->target, word);
        else if (value->target == rule->return_register || value->target == walk->cpu->sp)
            return end;
        else
            registers_forget(&next, value->target);
    }
    walk->registers = next;
    return GO_ON;
}

static UnwindEnd step_by_table(Walk *walk, const UnwindRule *rule)
{
    const Cpu *cpu = walk->cpu;
    Registers *registers = &walk->registers;
    const uint64_t sp = registers->values[cpu->sp];
    uint64_t cfa = 0;
    UnwindEnd end = find_cfa(walk, rule, &cfa);
    if (end != GO_ON)
        return end;
    /* Only a frame that has called nothing can have taken no stack. */
    if (!rule->is_signal_frame && (cfa < sp || (cfa == sp && !walk->was_interrupted)))
        return UNWIND_BAD_RULE;
    end = rule->is_plain ? restore_saved(walk, rule, cfa) : restore_computed(walk, rule, cfa);
    if (end != GO_ON)
        return end;
    if (!registers_has(registers, rule->return_register))
        return UNWIND_BAD_RULE;
    registers_set(registers, cpu->pc, registers->values[rule->return_register]);
    /* The call overwrote the caller's own link register. */
    if (rule->return_register == cpu->link)
        registers_forget(registers, cpu->link);
    walk->was_interrupted = rule->is_signal_frame;
    walk->is_sp_exact = true;
    return GO_ON;
}

static bool is_just_above(uint64_t address, uint64_t base)
{
    return address - base < MAX_FRAME_SIZE;
}

/* `failure` is why there is no better rule. */
static UnwindEnd step_by_frame_pointer(Walk *walk, UnwindEnd failure)
{
    const Cpu *cpu = walk->cpu;
    Registers *registers = &walk->registers;
    if (!registers_has(registers, cpu->fp))
        return failure;
    uint64_t record = registers->values[cpu->fp];
    if (!is_just_above(record, registers->values[cpu->sp]) || record % cpu->word_size)
        return failure;
    uint64_t caller_fp = 0;
    uint64_t return_address = 0;
    /* For 32-bit ARM, gcc points at the return address and clang at the word below it. */
    if (cpu->record_may_be_below && stack_read(&walk->stack, record, &caller_fp) && caller_fp &&
        !is_just_above(caller_fp, record))
        record -= cpu->word_size;
    if (!stack_read(&walk->stack, record, &caller_fp) ||
        !stack_read(&walk->stack, record + cpu->word_size, &return_address))
        return walk->is_stack_whole || failure == UNWIND_NO_BINARY ? failure : UNWIND_STACK_CUT;
    /* The other registers stay as they are: a rule seldom needs one, and most are still right. */
    registers_set(registers, cpu->fp, caller_fp);
    registers_set(registers, cpu->sp, record + 2 * (uint64_t)cpu->word_size);
    registers_set(registers, cpu->pc, return_address);
    if (cpu->link != NO_REGISTER)
        registers_forget(registers, cpu->link);
    walk->was_interrupted = false;
    walk->is_sp_exact = cpu->record_ends_frame;
    return GO_ON;
}

/* Why the stack ends if `rule` leads to an address that is not code. */
static UnwindEnd failure_of(const UnwindRule *rule)
{
    if (rule->kind == RULE_TABLE)
        return UNWIND_BAD_ADDRESS;
    return rule->kind == RULE_NO_BINARY ? UNWIND_NO_BINARY : UNWIND_NO_TABLES;
}

/* Only a rule can say that a stack is complete. A zero never does: the agent zeroes stray words. */
static UnwindEnd step(Walk *walk, const UnwindRule *rule)
{
    switch (rule->kind) {
    case RULE_TABLE:
        return step_by_table(walk, rule);
    case RULE_OUTERMOST:
        return UNWIND_COMPLETE;
    case RULE_THREAD_START:
        return walk->was_interrupted ? UNWIND_NO_TABLES : UNWIND_COMPLETE;
    case RULE_UNUSABLE:
        return UNWIND_BAD_RULE;
    default:
        return step_by_frame_pointer(walk, failure_of(rule));
    }
}

static const UnwindRule *visit_frame(const Walk *walk, const UnwindInput *input,
                                     UnwindVisitor visit, void *context)
{
    static const unsigned address_widths[] = {48, 47, 42,
                                              39}; /* that arm64 kernels are built for */
    const bool is_return = !walk->was_interrupted;
    uint64_t pc = walk->registers.values[walk->cpu->pc] & walk->cpu->code_bits;
    if (walk->cpu->signs_pointers && input->pointer_mask)
        pc &= input->pointer_mask;
    const UnwindRule *rule = pc ? visit(context, pc - is_return, is_return) : NULL;
    if (rule || !walk->cpu->signs_pointers || input->pointer_mask)
        return rule;
    /* A signature starts above every mapping, so too wide a guess finds none. */
    for (size_t i = 0; i < G_N_ELEMENTS(address_widths) && !rule; i++) {
        const uint64_t stripped = pc & (((uint64_t)1 << address_widths[i]) - 1);
        if (stripped && stripped != pc)
            rule = visit(context, stripped - is_return, is_return);
        pc = stripped;
    }
    return rule;
}

/* The copy comes from memory, and each frame's place depends on the one before. Takes and returns
 * how far it has been prefetched. */
static uint64_t prefetch_stack(const Walk *walk, uint64_t done)
{
    const uint64_t used = walk->registers.values[walk->cpu->sp] - walk->stack.start;
    const uint64_t end = MIN(used + PREFETCHED_STACK, walk->stack.size);
    for (done = MAX(done, used); done < end; done += CACHE_LINE)
        prefetch_far((uintptr_t)walk->stack.bytes + done);
    return done;
}

UnwindEnd unwind_stack(const UnwindInput *input, UnwindVisitor visit, void *context)
{
    Walk walk;
    walk.cpu = cpu_for(input->arch, input->abi == PERF_SAMPLE_REGS_ABI_32);
    if (!walk.cpu || input->abi == PERF_SAMPLE_REGS_ABI_NONE || !load_registers(&walk, input))
        return UNWIND_BAD_RULE;
    walk.stack = (StackCopy){input->stack, walk.registers.values[walk.cpu->sp], input->stack_size,
                             walk.cpu->word_size};
    /* The kernel trims the largest dumps a little, to fit the rest of the record. */
    walk.is_stack_whole = input->stack_size < input->dump_size - input->dump_size / 16;
    walk.was_interrupted = true;
    walk.is_sp_exact = true;
    UnwindEnd if_unmapped = UNWIND_BAD_ADDRESS;
    uint64_t prefetched = 0;
    for (unsigned depth = 0; depth < UNWIND_MAX_FRAMES; depth++) {
        prefetched = prefetch_stack(&walk, prefetched);
        const UnwindRule *rule = visit_frame(&walk, input, visit, context);
        if (!rule)
            return if_unmapped;
        const UnwindEnd end = step(&walk, rule);
        if (end != GO_ON)
            return end;
        if_unmapped = failure_of(rule);
    }
    return UNWIND_TOO_DEEP;
}
