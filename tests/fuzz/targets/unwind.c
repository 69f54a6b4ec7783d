/* The input is an ARM segment that starts with an exidx table of eight entries and goes on with
 * code; the same as arm64 code; and a DWARF expression of a u8 atom and a varint each. */
#include "host/unwind/arm_ahead.h"
#include "host/unwind/exidx.h"
#include "host/unwind/expression.h"
#include "tests/fuzz/harness.h"

enum {
    TABLE_SIZE = 64,
    CODE_SIZE = 64,
    OPERATION_SIZE = 3
};

static void compile_rules(Cursor input, Arch arch)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(input.at, cursor_left(&input));
    GElf_Phdr segments[] = {{.p_type = PT_LOAD, .p_filesz = cursor_left(&input)},
                            {.p_type = PT_ARM_EXIDX, .p_filesz = TABLE_SIZE}};
    const Image image = {.bytes = bytes,
                         .arch = arch,
                         .segments = segments,
                         .segment_count = G_N_ELEMENTS(segments)};
    g_autoptr(RulePool) pool = rule_pool_new();
    for (uint64_t address = TABLE_SIZE; address < TABLE_SIZE + CODE_SIZE; address += 3) {
        RuleDraft draft;
        if (exidx_compile(&image, address, &draft))
            rule_pool_add(pool, &draft);
        arm_ahead_is_leaving(&image, address);
        if (arm_ahead_compile(&image, address, &draft))
            rule_pool_add(pool, &draft);
    }
}

static void evaluate(Cursor input)
{
    const StackCopy stack = {input.at, 0, cursor_left(&input), sizeof(uint64_t)};
    const Registers registers = {.values = {8, UINT64_MAX}, .known = 0xffff};
    Dwarf_Op operations[MAX_RULE_OPERATIONS];
    size_t count = 0;
    for (; cursor_left(&input) && count < MAX_RULE_OPERATIONS; count++) {
        operations[count] = (Dwarf_Op){.atom = cursor_u8(&input), .offset = count * OPERATION_SIZE};
        operations[count].number = operations[count].number2 = cursor_varint(&input);
    }
    expression_evaluate(operations, count, &(ExpressionInput){&registers, &stack, 16},
                        &(uint64_t){0});
}

void fuzz_unwind(Cursor input)
{
    compile_rules(input, ARCH_ARM);
    compile_rules(input, ARCH_ARM64);
    evaluate(input);
}
