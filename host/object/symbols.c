#include "host/object/symbols.h"

#include "host/object/demangle.h"
#include "host/object/sorted.h"

enum {
    RADIX_BITS = 11,
    RADIX = 1 << RADIX_BITS,
    MAX_NESTED_SYMBOLS = 16, /* how far back a symbol that encloses others is looked for */
    STRING_BLOCK_SIZE = 4096,
};

void symbols_clear(SymbolTable *table)
{
    g_free(table->entries);
    intmap_clear(&table->names);
    g_clear_pointer(&table->strings, g_string_chunk_free);
    *table = (SymbolTable){0};
}

void symbols_reserve(SymbolTable *table, size_t extra)
{
    if (table->count + extra <= table->capacity)
        return;
    table->capacity = table->count + extra;
    table->entries = g_renew(SymbolEntry, table->entries, table->capacity);
}

const char *symbols_keep_string(SymbolTable *table, const char *text)
{
    if (!table->strings)
        table->strings = g_string_chunk_new(STRING_BLOCK_SIZE);
    return g_string_chunk_insert(table->strings, text);
}

static void distribute(const SymbolEntry *from, SymbolEntry *to, size_t count, unsigned shift)
{
    size_t next[RADIX + 1] = {0};
    for (size_t i = 0; i < count; i++)
        next[(from[i].start >> shift) % RADIX + 1]++;
    for (size_t digit = 1; digit < RADIX; digit++)
        next[digit] += next[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[next[(from[i].start >> shift) % RADIX]++] = from[i];
}

/* A radix sort over the bits that differ: several times as fast as qsort, and stable. */
void symbols_sort(SymbolTable *table)
{
    if (!table->needs_sorting)
        return;
    uint64_t differing = 0;
    for (size_t i = 1; i < table->count; i++)
        differing |= table->entries[i].start ^ table->entries[0].start;
    SymbolEntry *spare = g_new(SymbolEntry, table->count);
    while (differing) {
        const unsigned shift = (unsigned)__builtin_ctzll(differing);
        SymbolEntry *source = table->entries;
        distribute(source, spare, table->count, shift);
        table->entries = spare;
        spare = source;
        differing &= ~((uint64_t)(RADIX - 1) << shift);
    }
    g_free(spare);
    table->capacity = table->count;
    table->needs_sorting = false;
    intmap_clear(&table->names);
}

size_t symbols_rank(SymbolTable *table, uint64_t address)
{
    symbols_sort(table);
    return sorted_rank(table->entries, table->count, sizeof *table->entries, address);
}

const char *symbols_name(SymbolTable *table, size_t index)
{
    const char *name = (const char *)(uintptr_t)intmap_get(&table->names, index);
    if (name)
        return name;
    const SymbolEntry *entry = &table->entries[index];
    g_autofree char *raw =
        entry->name_length ? g_strndup(entry->name, entry->name_length) : g_strdup(entry->name);
    g_autofree char *plain = demangle(raw);
    name = symbols_keep_string(table, plain);
    intmap_put(&table->names, index, (uintptr_t)name);
    return name;
}

/* Of open-ended aliases only the last has a size, as in perf. */
static uint64_t size_of(const SymbolTable *table, size_t index)
{
    const SymbolEntry *entry = &table->entries[index];
    if (!entry->is_open_ended || index + 1 == table->count)
        return entry->size;
    return MIN(entry->size, entry[1].start - entry->start);
}

/* perf's order of preference, so that both tools show the same alias. */
static bool is_better(SymbolTable *table, size_t index, size_t other)
{
    const uint8_t binding = table->entries[index].binding;
    const uint8_t other_binding = table->entries[other].binding;
    if (binding != other_binding)
        return binding > other_binding;
    const char *name = symbols_name(table, index);
    const char *other_name = symbols_name(table, other);
    const size_t underscores = strspn(name, "_");
    const size_t other_underscores = strspn(other_name, "_");
    if (underscores != other_underscores)
        return underscores < other_underscores;
    return strlen(name) > strlen(other_name);
}

/* The best of the entries before `end` that share the last one's start and hold `address`. Moves
 * `end` back to the first of those that share it. */
static bool find_among_aliases(SymbolTable *table, size_t *end, uint64_t address, size_t *best)
{
    const uint64_t start = table->entries[*end - 1].start;
    bool found = false;
    for (; *end > 0 && table->entries[*end - 1].start == start; --*end) {
        const size_t index = *end - 1;
        if (address - start < size_of(table, index) && !(found && is_better(table, *best, index))) {
            *best = index;
            found = true;
        }
    }
    return found;
}

bool symbols_find(SymbolTable *table, uint64_t address, Symbol *symbol)
{
    size_t end = symbols_rank(table, address);
    for (unsigned tries = 0; end > 0 && tries < MAX_NESTED_SYMBOLS; tries++) {
        size_t best = 0;
        if (find_among_aliases(table, &end, address, &best)) {
            *symbol = (Symbol){symbols_name(table, best), table->entries[best].start,
                               size_of(table, best)};
            return true;
        }
    }
    return false;
}

uint64_t symbols_start_of(const SymbolTable *table, const char *name)
{
    const size_t length = strlen(name);
    for (size_t i = 0; i < table->count; i++) {
        const SymbolEntry *entry = &table->entries[i];
        if (entry->name_length
                ? entry->name_length == length && memcmp(entry->name, name, length) == 0
                : strcmp(entry->name, name) == 0)
            return entry->start;
    }
    return 0;
}
