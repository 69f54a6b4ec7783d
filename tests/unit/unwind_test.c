/* The walk over made-up stacks: how it ends, and what it does with damage. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dwarf.h>
#include <linux/perf_event.h>

#include "host/unwind/rule.h"

/* The made-up program has a function on each of these pages. */
enum {
    PAGE = 0x1000,
    FRAMED = 1 * PAGE, /* has saved the frame pointer and the return address, and nothing else */
    BARE = 2 * PAGE,   /* the same, but without tables */
    LEAF = 3 * PAGE,   /* arm64: has done nothing */
    LOOPING = 4 * PAGE,
    START = 5 * PAGE,
    PAGE_COUNT = 6,
    CALL = 8, /* where in a function its callees return to */
    SP = 0x7000000,
    X86_RBP = 6,
    X86_RSP = 7,
    X86_RIP = 16,
    ARM64_FP = 29,
    ARM64_LR = 30,
    ARM64_SP = 31,
};

typedef struct {
    RulePool *pool;
    const UnwindRule *rules[PAGE_COUNT];
    GString *visited;
} Program;

static const UnwindRule *visit(void *context, uint64_t address, bool is_return G_GNUC_UNUSED)
{
    Program *program = context;
    if (address / PAGE >= PAGE_COUNT || !program->rules[address / PAGE])
        return NULL;
    g_string_append_c(program->visited, " FBLOS"[address / PAGE]);
    return program->rules[address / PAGE];
}

static Program program_for(Arch arch)
{
    const bool is_x86 = arch == ARCH_X86_64;
    const unsigned sp = is_x86 ? X86_RSP : ARM64_SP;
    const unsigned link = is_x86 ? X86_RIP : ARM64_LR;
    Program program = {.pool = rule_pool_new(), .visited = g_string_new(NULL)};
    RuleDraft draft = {0};
    rule_start(&draft, sp, 0, link);
    program.rules[LEAF / PAGE] = rule_pool_add(program.pool, &draft);
    rule_start(&draft, sp, 16, link);
    rule_set_saved(&draft, is_x86 ? X86_RBP : ARM64_FP, -16);
    rule_set_saved(&draft, link, -8);
    program.rules[FRAMED / PAGE] = rule_pool_add(program.pool, &draft);
    draft.operations[0] = (Dwarf_Op){.atom = DW_OP_skip, .number = (Dwarf_Word)-3};
    draft.rule.operation_count = 1;
    draft.rule.cfa = (ValueRule){.kind = VALUE_EXPRESSION, .count = 1};
    program.rules[LOOPING / PAGE] = rule_pool_add(program.pool, &draft);
    draft.rule = (UnwindRule){.kind = RULE_NO_TABLES};
    program.rules[BARE / PAGE] = rule_pool_add(program.pool, &draft);
    draft.rule = (UnwindRule){.kind = RULE_OUTERMOST};
    program.rules[START / PAGE] = rule_pool_add(program.pool, &draft);
    return program;
}

typedef struct {
    Arch arch;
    uint64_t pc, fp, lr, pointer_mask;
    uint64_t stack[8];
    size_t words;
} Sample;

/* `frames` has a letter for each function. */
static void check(Sample sample, const char *frames, UnwindEnd end)
{
    const bool is_x86 = sample.arch == ARCH_X86_64;
    const uint64_t x86_registers[] = {sample.fp, SP, sample.pc};
    const uint64_t arm64_registers[] = {sample.fp, sample.lr, SP, sample.pc};
    const size_t size = sample.words * sizeof *sample.stack;
    g_autofree uint8_t *stack = g_memdup2(sample.stack, size); /* for ASan to watch its end */
    const UnwindInput input = {
        .arch = sample.arch,
        .abi = PERF_SAMPLE_REGS_ABI_64,
        .register_mask = is_x86 ? 7U << 6 : 15ULL << ARM64_FP,
        .registers = (const uint8_t *)(is_x86 ? x86_registers : arm64_registers),
        .stack = stack,
        .stack_size = size,
        .dump_size = sizeof sample.stack,
        .pointer_mask = sample.pointer_mask,
    };
    Program program = program_for(sample.arch);
    assert_int_equal(unwind_stack(&input, visit, &program), end);
    assert_string_equal(program.visited->str, frames);
    rule_pool_free(program.pool);
    g_string_free(program.visited, TRUE);
}

static void only_an_outermost_frame_completes_a_stack(void **state G_GNUC_UNUSED)
{
    Sample sample = {ARCH_X86_64, FRAMED, .stack = {0, FRAMED + CALL, 0, START + CALL}, .words = 4};
    check(sample, "FFS", UNWIND_COMPLETE);
    sample.stack[3] = 0;
    check(sample, "FF", UNWIND_BAD_ADDRESS);
    sample.words = 3;
    check(sample, "FF", UNWIND_STACK_CUT);
    sample.words = 0;
    check(sample, "F", UNWIND_STACK_CUT);
}

static void frame_pointers_lead_through_code_without_tables(void **state G_GNUC_UNUSED)
{
    Sample sample = {ARCH_X86_64, BARE, SP + 8, .stack = {0, 0, FRAMED + CALL, 0, START + CALL},
                     .words = 5};
    check(sample, "BFS", UNWIND_COMPLETE);
    sample.stack[2] = BARE + CALL;
    check(sample, "BB", UNWIND_NO_TABLES);
    sample.stack[1] = SP + 8; /* a chain that loops */
    check(sample, "BB", UNWIND_NO_TABLES);
}

static void on_arm64_a_frame_record_may_have_locals_above_it(void **state G_GNUC_UNUSED)
{
    check((Sample){ARCH_ARM64, BARE, SP,
                   .stack = {SP + 32, FRAMED + CALL, 0, BARE + CALL, 0, START + CALL}, .words = 6},
          "BFS", UNWIND_COMPLETE);
}

static void signatures_are_stripped_with_or_without_a_mask(void **state G_GNUC_UNUSED)
{
    static const unsigned widths[] = {39, 42, 47, 48};
    for (size_t i = 0; i < G_N_ELEMENTS(widths); i++) {
        const uint64_t signature = 0x55ULL << widths[i];
        Sample sample = {ARCH_ARM64, LEAF, .lr = signature + FRAMED + CALL,
                         .stack = {0, signature + START + CALL}, .words = 2};
        check(sample, "LFS", UNWIND_COMPLETE);
        sample.pointer_mask = (1ULL << widths[i]) - 1;
        check(sample, "LFS", UNWIND_COMPLETE);
    }
}

static void rules_that_make_no_progress_stop(void **state G_GNUC_UNUSED)
{
    check((Sample){ARCH_ARM64, LEAF, .lr = LEAF + CALL, .words = 8}, "LL", UNWIND_BAD_RULE);
    check((Sample){ARCH_X86_64, LOOPING, .words = 8}, "O", UNWIND_BAD_RULE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_outermost_frame_completes_a_stack),
        cmocka_unit_test(frame_pointers_lead_through_code_without_tables),
        cmocka_unit_test(on_arm64_a_frame_record_may_have_locals_above_it),
        cmocka_unit_test(signatures_are_stripped_with_or_without_a_mask),
        cmocka_unit_test(rules_that_make_no_progress_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
