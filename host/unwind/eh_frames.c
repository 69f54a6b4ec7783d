#include "host/unwind/eh_frames.h"

#include <stdatomic.h>

#include "host/object/files.h"

enum {
    USES_PER_TABLE = 64,
    ROW_SLOTS = 1 << 15,
    SLOT_CODE_SIZE = 512,
    MAX_SLOT_ROWS = 16,
};

typedef struct {
    Dwarf_CFI *cfi; /* may be NULL */
    unsigned uses;
} Table;

/* Most of a function's addresses share one rule. A row never changes once it is in a slot. */
typedef struct Row {
    const Image *image;
    CfiRange range;
    const UnwindRule *rule;
    struct Row *next;
} Row;

struct UnwindRows {
    _Atomic(Row *) slots[ROW_SLOTS];
};

struct EhFrames {
    UnwindRows *rows;
    RulePool *rules;
    GHashTable *tables; /* by Image */
    GPtrArray *own_rows;
};

UnwindRows *unwind_rows_new(void)
{
    return g_new0(UnwindRows, 1);
}

static void free_table(void *data)
{
    Table *table = data;
    dwarf_cfi_end(table->cfi);
    g_free(table);
}

EhFrames *eh_frames_new(UnwindRows *rows, RulePool *rules)
{
    EhFrames *eh_frames = g_new(EhFrames, 1);
    *eh_frames = (EhFrames){rows, rules, g_hash_table_new_full(NULL, NULL, NULL, free_table),
                            g_ptr_array_new_with_free_func(g_free)};
    return eh_frames;
}

void eh_frames_free(EhFrames *eh_frames)
{
    g_hash_table_unref(eh_frames->tables);
    g_ptr_array_unref(eh_frames->own_rows);
    g_free(eh_frames);
}

/* libdw keeps each function that it has seen in a tree, which soon is slower than the file's own
 * index. So a table that has one is opened afresh now and then. */
static Dwarf_CFI *table_of(EhFrames *eh_frames, Binary *binary, const Image *image)
{
    Table *table = g_hash_table_lookup(eh_frames->tables, image);
    if (!table || (++table->uses == USES_PER_TABLE && cfi_has_index(image))) {
        table = g_new(Table, 1);
        binary_lock_files(binary);
        *table = (Table){cfi_open_eh_frame(image), 0};
        binary_unlock_files(binary);
        g_hash_table_insert(eh_frames->tables, (void *)image, table);
    }
    return table->cfi;
}

const UnwindRule *eh_frames_find(EhFrames *eh_frames, Binary *binary, const Image *image,
                                 const Cpu *cpu, uint64_t address)
{
    _Atomic(Row *) *slot =
        &eh_frames->rows->slots[(address / SLOT_CODE_SIZE + (uintptr_t)image) % ROW_SLOTS];
    const Row *known = atomic_load(slot);
    for (unsigned tries = 0; known && tries < MAX_SLOT_ROWS; tries++, known = known->next)
        if (known->image == image && known->range.start <= address && address < known->range.end)
            return known->rule;
    RuleDraft draft;
    CfiRange range;
    if (!cfi_compile(table_of(eh_frames, binary, image), cpu, address, &draft, &range))
        return NULL;
    Row *row = g_new(Row, 1);
    *row = (Row){image, range, rule_pool_add(eh_frames->rules, &draft), NULL};
    g_ptr_array_add(eh_frames->own_rows, row);
    while (!atomic_compare_exchange_weak(slot, &row->next, row))
        ;
    return row->rule;
}
