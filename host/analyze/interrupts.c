#include "host/analyze/interrupts.h"

enum {
    VERDICT_UNKNOWN,
    VERDICT_ENTRY,
    VERDICT_OTHER,
};

static bool is_entry(const char *name)
{
    static const char *const names[] = {"asm_common_interrupt",
                                        "apic_timer_interrupt",
                                        "ret_from_intr",
                                        "page_fault",
                                        "el1h_64_irq",
                                        "el1h_64_fiq",
                                        "el1h_64_sync",
                                        "el1_irq",
                                        "el1_sync",
                                        "__irq_svc",
                                        "__dabt_svc",
                                        NULL};
    return g_str_has_prefix(name, "asm_sysvec_") || g_str_has_prefix(name, "asm_exc_") ||
           g_strv_contains(names, name);
}

bool interrupts_enter_at(IntMap *verdicts, const Code *code, uint64_t offset)
{
    uint64_t verdict = intmap_get(verdicts, offset);
    if (verdict == VERDICT_UNKNOWN) {
        Symbol symbol;
        const bool found = binary_find_symbol(code->binary, offset, &symbol);
        verdict = found && is_entry(symbol.name) ? VERDICT_ENTRY : VERDICT_OTHER;
        intmap_put(verdicts, offset, verdict);
    }
    return verdict == VERDICT_ENTRY;
}
