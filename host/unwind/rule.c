#include "host/unwind/rule.h"

#include <string.h>

void rule_start(RuleDraft *draft, unsigned base, int32_t offset, unsigned return_register)
{
    draft->rule = (UnwindRule){
        .kind = RULE_TABLE,
        .return_register = (uint8_t)return_register,
        .cfa = {.kind = VALUE_OFFSET, .base = (uint8_t)base, .offset = offset},
    };
}

void rule_set_value(RuleDraft *draft, ValueRule value)
{
    uint8_t index = 0;
    while (index < draft->rule.value_count && draft->values[index].target != value.target)
        index++;
    draft->values[index] = value;
    draft->rule.value_count = MAX(draft->rule.value_count, (uint8_t)(index + 1));
}

void rule_set_saved(RuleDraft *draft, unsigned target, int32_t offset)
{
    rule_set_value(
        draft, (ValueRule){.kind = VALUE_AT_OFFSET, .target = (uint8_t)target, .offset = offset});
}

GBytes *rule_finish(RuleDraft *draft)
{
    UnwindRule *rule = &draft->rule;
    rule->is_plain = true;
    for (size_t i = 0; i < rule->value_count; i++)
        rule->is_plain &= draft->values[i].kind == VALUE_AT_OFFSET;
    const size_t values_size = rule->value_count * sizeof *draft->values;
    const size_t operations_size = rule->operation_count * sizeof *draft->operations;
    const size_t size = sizeof *rule + values_size + operations_size;
    uint8_t *copy = g_malloc(size);
    memcpy(copy, rule, sizeof *rule);
    memcpy(copy + sizeof *rule, draft->values, values_size);
    memcpy(copy + sizeof *rule + values_size, draft->operations, operations_size);
    return g_bytes_new_take(copy, size);
}
