#include "host/unwind/cfi.h"

#include <dwarf.h>
#include <stdlib.h>

enum {
    EMPTY_INDEX_SIZE = 12
};

bool cfi_has_index(const Image *image)
{
    const GElf_Phdr *index = image_segment(image, PT_GNU_EH_FRAME);
    return index && index->p_filesz > EMPTY_INDEX_SIZE;
}

/* libdw misses an index that follows its table, as gold places it, and then reads every entry. It
 * does find it through the segments, if no section has the table's name. */
Dwarf_CFI *cfi_open_eh_frame(const Image *image)
{
    const Section *table = image_section(image, ".eh_frame");
    const Section *index = image_section(image, ".eh_frame_hdr");
    if (!table || !index || index < table || !cfi_has_index(image))
        return dwarf_getcfi_elf(image->elf);
    GElf_Shdr header = table->header;
    header.sh_name = 0;
    gelf_update_shdr(table->handle, &header);
    Dwarf_CFI *opened = dwarf_getcfi_elf(image->elf);
    header = table->header;
    gelf_update_shdr(table->handle, &header);
    return opened;
}

static bool fits_offset(Dwarf_Word number)
{
    return (int64_t)number == (int32_t)number;
}

static void add_operation(RuleDraft *draft, const Dwarf_Op *operation)
{
    if (draft->rule.operation_count == MAX_RULE_OPERATIONS) {
        draft->rule.kind = RULE_UNUSABLE;
        return;
    }
    Dwarf_Op *copy = &draft->operations[draft->rule.operation_count++];
    memset(copy, 0, sizeof *copy);
    copy->atom = operation->atom;
    copy->number = operation->number;
    copy->number2 = operation->number2;
    copy->offset = operation->offset;
}

/* With `is_location`, the operations give the address of the value. */
static ValueRule add_expression(RuleDraft *draft, const Dwarf_Op *operations, size_t count,
                                bool is_location)
{
    const uint8_t first = draft->rule.operation_count;
    for (size_t i = 0; i < count; i++)
        add_operation(draft, &operations[i]);
    if (is_location)
        add_operation(draft, &(Dwarf_Op){.atom = DW_OP_deref, .offset = UINT32_MAX});
    return (ValueRule){.kind = VALUE_EXPRESSION,
                       .count = (uint8_t)(draft->rule.operation_count - first),
                       .offset = first};
}

static void compile_cfa(Dwarf_Frame *frame, const Cpu *cpu, RuleDraft *draft)
{
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (dwarf_frame_cfa(frame, &operations, &count) != 0 || count == 0)
        draft->rule.kind = RULE_UNUSABLE;
    else if (count == 1 && operations->atom == DW_OP_bregx &&
             operations->number < cpu->register_count && fits_offset(operations->number2))
        draft->rule.cfa = (ValueRule){.kind = VALUE_OFFSET,
                                      .base = (uint8_t)operations->number,
                                      .offset = (int32_t)operations->number2};
    else
        draft->rule.cfa = add_expression(draft, operations, count, false);
}

static void compile_register(Dwarf_Frame *frame, const Cpu *cpu, unsigned number, RuleDraft *draft)
{
    Dwarf_Op room[3];
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (dwarf_frame_register(frame, (int)number, room, &operations, &count) != 0) {
        draft->rule.kind = RULE_UNUSABLE;
        return;
    }
    /* libdw calls some untouched registers undefined, so that means something only for this one. */
    if (count == 0) {
        if (operations && number == draft->rule.return_register)
            draft->rule.kind = RULE_OUTERMOST;
        return;
    }
    const bool is_location = operations[count - 1].atom != DW_OP_stack_value;
    count -= !is_location;
    const bool is_cfa = count == 1 && operations[0].atom == DW_OP_call_frame_cfa;
    const bool is_near_cfa = count == 2 && operations[0].atom == DW_OP_call_frame_cfa &&
                             operations[1].atom == DW_OP_plus_uconst &&
                             fits_offset(operations[1].number);
    ValueRule value;
    if (is_location && (is_cfa || is_near_cfa))
        value = (ValueRule){.kind = VALUE_AT_OFFSET,
                            .offset = is_cfa ? 0 : (int32_t)operations[1].number};
    else if (is_cfa && number == cpu->sp)
        return;
    else if (count == 1 && operations->atom == DW_OP_regx)
        value = (ValueRule){.kind = VALUE_OFFSET,
                            .base = (uint8_t)MIN(operations->number, MAX_REGISTERS)};
    else
        value = add_expression(draft, operations, count, is_location);
    value.target = (uint8_t)number;
    rule_set_value(draft, value);
}

/* After DW_CFA_restore_state, libdw gives the start of the row that was remembered. Ends are
 * right, so a start counts only if the row there has the same end. */
static CfiRange find_range(Dwarf_CFI *table, Dwarf_Frame *frame, uint64_t address)
{
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    dwarf_frame_info(frame, &start, &end, NULL);
    Dwarf_Frame *first = NULL;
    Dwarf_Addr first_end = 0;
    if (start < address && dwarf_cfi_addrframe(table, start, &first) == 0) {
        dwarf_frame_info(first, NULL, &first_end, NULL);
        free(first);
    }
    return (CfiRange){first_end == end ? start : address, MAX(end, address + 1)};
}

bool cfi_compile(Dwarf_CFI *table, const Cpu *cpu, uint64_t address, RuleDraft *draft,
                 CfiRange *range)
{
    Dwarf_Frame *frame = NULL;
    if (!table || dwarf_cfi_addrframe(table, address, &frame) != 0)
        return false;
    bool is_signal_frame = false;
    const unsigned return_register =
        (unsigned)dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
    rule_start(draft, cpu->sp, 0, return_register);
    draft->rule.is_signal_frame = is_signal_frame;
    compile_cfa(frame, cpu, draft);
    /* The walk sets the pc itself, from the return register. */
    for (unsigned number = 0; number < cpu->register_count; number++)
        if (number != cpu->pc || number == return_register)
            compile_register(frame, cpu, number, draft);
    if (return_register >= cpu->register_count)
        draft->rule.kind = RULE_UNUSABLE;
    if (range)
        *range = find_range(table, frame, address);
    free(frame);
    return true;
}
