#include "host/unwind/rule.h"

#include <string.h>

#include "proto/hash.h"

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

static size_t size_of(const UnwindRule *rule)
{
    return sizeof *rule + rule->value_count * sizeof(ValueRule) +
           rule->operation_count * sizeof(Dwarf_Op);
}

static guint hash_rule(const void *rule)
{
    return (guint)XXH3_64bits(rule, size_of(rule));
}

static gboolean are_equal(const void *rule, const void *other)
{
    return size_of(rule) == size_of(other) && memcmp(rule, other, size_of(rule)) == 0;
}

struct RulePool {
    GHashTable *rules;
    RuleDraft compact; /* only for its size and alignment */
};

RulePool *rule_pool_new(void)
{
    RulePool *pool = g_new(RulePool, 1);
    pool->rules = g_hash_table_new_full(hash_rule, are_equal, g_free, NULL);
    return pool;
}

void rule_pool_free(RulePool *pool)
{
    g_hash_table_unref(pool->rules);
    g_free(pool);
}

const UnwindRule *rule_pool_add(RulePool *pool, const RuleDraft *draft)
{
    UnwindRule *rule = &pool->compact.rule;
    *rule = draft->rule;
    rule->is_plain = true;
    for (size_t i = 0; i < rule->value_count; i++)
        rule->is_plain &= draft->values[i].kind == VALUE_AT_OFFSET;
    void *operations = mempcpy((char *)&pool->compact + sizeof *rule, draft->values,
                               rule->value_count * sizeof *draft->values);
    memcpy(operations, draft->operations, rule->operation_count * sizeof *draft->operations);
    UnwindRule *kept = g_hash_table_lookup(pool->rules, rule);
    if (!kept)
        g_hash_table_add(pool->rules, kept = g_memdup2(&pool->compact, size_of(rule)));
    return kept;
}
