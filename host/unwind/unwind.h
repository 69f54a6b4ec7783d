/* Unwinding a sample's copy of its user stack. The tables of a binary are compiled into one small
 * rule for each address. The caller caches rules, so that a frame costs it one lookup. */
#pragma once

#include "host/object/binary.h"

enum {
    UNWIND_MAX_FRAMES = 4096 /* as many as the largest dump holds */
};

typedef struct UnwindRule UnwindRule;
typedef struct UnwindRules UnwindRules; /* belongs to one thread */
typedef struct UnwindRows UnwindRows;   /* what several threads have compiled */

/* For g_free. Once an UnwindRules that shares them is freed, the others can only be freed too. */
UnwindRows *unwind_rows_new(void);

UnwindRules *unwind_rules_new(UnwindRows *rows);
void unwind_rules_free(UnwindRules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UnwindRules, unwind_rules_free)

/* The rule in force at `offset`, which lives as long as `rules`. Never NULL: without tables, the
 * rule follows frame pointers or stops. Slow. */
const UnwindRule *unwind_rules_find(UnwindRules *rules, Binary *binary, uint64_t offset);

/* The user part of a sample, as perf.data holds it. */
typedef struct {
    Arch arch;    /* the kernel's */
    uint64_t abi; /* PERF_SAMPLE_REGS_ABI_* */
    uint64_t register_mask;
    const uint8_t *registers; /* a u64 for each bit of the mask */
    const uint8_t *stack;
    uint64_t stack_size;   /* the valid bytes */
    uint64_t dump_size;    /* what was asked for: attr.sample_stack_user */
    uint64_t pointer_mask; /* the bits of a code address that are not a signature; 0 if unknown */
} UnwindInput;

typedef enum {
    UNWIND_COMPLETE,
    UNWIND_STACK_CUT,   /* the copy of the stack ended */
    UNWIND_NO_BINARY,   /* the last frame's file is not on this machine */
    UNWIND_NO_TABLES,   /* it has no tables there, and no frame pointer led on */
    UNWIND_BAD_ADDRESS, /* a return address is in no mapping */
    UNWIND_BAD_RULE,    /* a rule needs what the sample lacks, or makes no progress */
    UNWIND_TOO_DEEP,
    UNWIND_END_COUNT,
} UnwindEnd;

/* Called for each frame, leaf first. `address` is inside the instruction that was running: the pc
 * of a leaf or interrupted frame, else the return address less one (`is_return`). It adds the frame
 * and returns its rule, or adds nothing and returns NULL if no mapping holds the address. */
typedef const UnwindRule *(*UnwindVisitor)(void *context, uint64_t address, bool is_return);

UnwindEnd unwind_stack(const UnwindInput *input, UnwindVisitor visit, void *context);

/* For the quality summary: a few words on the cause, and the fix. */
const char *unwind_end_cause(UnwindEnd end);
const char *unwind_end_fix(UnwindEnd end);
