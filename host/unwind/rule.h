/* A rule says how to get from a frame's registers to its caller's. Every table format compiles to
 * it, and the walk knows nothing else. Registers go by their DWARF numbers. */
#pragma once

#include <elfutils/libdw.h>

#include "host/unwind/unwind.h"

enum {
    MAX_REGISTERS = 33,       /* arm64: x0 to x30, sp and pc */
    MAX_RULE_OPERATIONS = 96, /* x86-64's signal frame needs about 40 */
};

typedef enum {
    RULE_TABLE,        /* the fields below apply */
    RULE_OUTERMOST,    /* nothing called this frame */
    RULE_THREAD_START, /* the same if it is making a call; else there is no way on */
    RULE_NO_TABLES,    /* only a frame pointer can lead on */
    RULE_NO_BINARY,    /* the same, for another reason */
    RULE_UNUSABLE,
} RuleKind;

typedef enum {
    VALUE_AT_OFFSET,  /* saved at the CFA plus `offset` */
    VALUE_OFFSET,     /* register `base` plus `offset` */
    VALUE_EXPRESSION, /* what `count` operations from index `offset` give */
} ValueKind;

/* How to get one value. */
typedef struct {
    uint8_t kind;
    uint8_t target; /* the caller's register that it is */
    uint8_t base;
    uint8_t count;
    int32_t offset;
} ValueRule;

/* The CFA (canonical frame address) is the caller's stack pointer, unless a value says otherwise.
 * Registers without a value are unchanged. A rule has no padding and no pointers, so equal rules
 * are equal bytes. A compact copy holds only the used values, with the operations after them. */
struct UnwindRule {
    uint8_t kind;
    uint8_t return_register;
    uint8_t value_count;
    uint8_t operation_count;
    bool is_signal_frame; /* the next frame was interrupted, not calling */
    bool is_plain;        /* every value is VALUE_AT_OFFSET */
    uint8_t unused[2];
    ValueRule cfa;
};

/* A rule being compiled. */
typedef struct {
    UnwindRule rule;
    ValueRule values[MAX_REGISTERS];
    Dwarf_Op operations[MAX_RULE_OPERATIONS];
} RuleDraft;

static inline const ValueRule *rule_values(const UnwindRule *rule)
{
    return (const ValueRule *)(rule + 1);
}

static inline const Dwarf_Op *rule_operations(const UnwindRule *rule)
{
    return (const Dwarf_Op *)(rule_values(rule) + rule->value_count);
}

/* Starts over, with the CFA at register `base` plus `offset`. */
void rule_start(RuleDraft *draft, unsigned base, int32_t offset, unsigned return_register);

/* Adds or replaces the value for `value.target`. */
void rule_set_value(RuleDraft *draft, ValueRule value);

/* Register `target` is saved at the CFA plus `offset`. */
void rule_set_saved(RuleDraft *draft, unsigned target, int32_t offset);

/* One compact copy of each distinct rule. */
typedef struct RulePool RulePool;

RulePool *rule_pool_new(void);
void rule_pool_free(RulePool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RulePool, rule_pool_free)

const UnwindRule *rule_pool_add(RulePool *pool, const RuleDraft *draft);
