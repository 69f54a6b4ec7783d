/* A table of symbols from any source. Adding one costs a few stores: the table is sorted by the
 * first lookup, and a name is read, chosen among its aliases and demangled only when it is hit.
 *
 * A zeroed table is empty. The owner locks. */
#pragma once

#include "host/object/binary.h"
#include "proto/intmap.h"

/* From worst to best, as a name for an address that has several. */
typedef enum {
    BINDING_WEAK,
    BINDING_LOCAL,
    BINDING_GLOBAL,
} SymbolBinding;

typedef struct {
    uint64_t start;
    const char *name; /* not copied */
    uint32_t size;
    uint16_t name_length; /* zero if the name ends in a NUL */
    uint8_t binding;
    bool is_open_ended; /* it ends at the next symbol, and `size` is only a limit */
} SymbolEntry;

typedef struct {
    SymbolEntry *entries;
    size_t count, capacity;
    bool needs_sorting;
    IntMap names; /* index -> its demangled name */
    GStringChunk *strings;
} SymbolTable;

void symbols_clear(SymbolTable *table);

/* Makes room for `extra` more entries. */
void symbols_reserve(SymbolTable *table, size_t extra);

static inline void symbols_add(SymbolTable *table, SymbolEntry entry)
{
    if (table->count == table->capacity)
        symbols_reserve(table, table->count + 1);
    table->needs_sorting |= table->count && entry.start < table->entries[table->count - 1].start;
    table->entries[table->count++] = entry;
}

/* A copy of `text` that lives as long as the table. */
const char *symbols_keep_string(SymbolTable *table, const char *text);

/* Sorts by start, keeping the order of aliases. */
void symbols_sort(SymbolTable *table);

/* How many entries start at or before `address`. Sorts. */
size_t symbols_rank(SymbolTable *table, uint64_t address);

/* The demangled name of an entry of the sorted table. */
const char *symbols_name(SymbolTable *table, size_t index);

bool symbols_find(SymbolTable *table, uint64_t address, Symbol *symbol);

/* The start of the symbol with the mangled name `name`, or zero. Looks at every entry. */
uint64_t symbols_start_of(const SymbolTable *table, const char *name);
