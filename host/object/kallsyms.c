#include "host/object/kallsyms.h"

#include "host/base/textfile.h"
#include "host/object/module.h"
#include "host/object/sorted.h"

enum {
    BLOCK_SIZE = 2048, /* bytes of text */
    PAGE_SIZE = 4096,
};

/* Symbols that mark the bounds of the kernel's code. */
typedef enum {
    MARK_TEXT,
    MARK_STEXT,
    MARK_ETEXT,
    MARK_SINITTEXT,
    MARK_EINITTEXT,
    MARK_EDATA,
    MARK_COUNT,
} Mark;

static const char *const mark_names[MARK_COUNT] = {
    "_text", "_stext", "_etext", "_sinittext", "_einittext", "_edata",
};

/* A run of lines, whose functions go into a table only when one of them is hit. */
typedef struct {
    uint64_t start; /* it has the functions from here to the next block's start */
    const uint8_t *text;
    SymbolTable *table;
} Block;

struct Kallsyms {
    GBytes *text;
    GArray *blocks; /* just one, if the lines are not sorted */
    uint64_t marks[MARK_COUNT];
    bool has_symbols, has_addresses;
    Cursor module_lines; /* from the first line of a module on; parsed when one is hit */
    GHashTable *modules; /* name -> SymbolTable */
};

typedef struct {
    SymbolEntry entry;
    bool is_code;
} Line;

G_ALWAYS_INLINE static inline bool parse_line(Cursor text, Line *line)
{
    const uint64_t address = textfile_take_hex(&text);
    const uint8_t type = cursor_u8(&text);
    if (!textfile_is_space(cursor_u8(&text)))
        return false;
    textfile_skip_spaces(&text);
    /* ARM's $a, $t, $x and $d mark kinds of bytes, and share their addresses with functions. */
    if (!cursor_left(&text) || cursor_left(&text) > UINT16_MAX || text.at[0] == '$')
        return false;
    line->is_code = address && (type == 't' || type == 'T' || type == 'w' || type == 'W');
    line->entry = (SymbolEntry){.start = address,
                                .name = (const char *)text.at,
                                .size = UINT32_MAX,
                                .name_length = (uint16_t)cursor_left(&text),
                                .is_open_ended = true};
    return true;
}

static bool is_named(SymbolEntry entry, const char *name)
{
    return entry.name_length == strlen(name) && memcmp(entry.name, name, entry.name_length) == 0;
}

static void note_mark(Kallsyms *kallsyms, SymbolEntry entry)
{
    for (size_t i = 0; i < MARK_COUNT; i++)
        if (is_named(entry, mark_names[i]))
            kallsyms->marks[i] = entry.start;
}

static bool is_module_line(Cursor words)
{
    return words.end[-1] == ']';
}

/* Ends the last function at `end`. Zero, for no known end, gives it its page and one more. */
static void limit_last_symbol(SymbolTable *table, uint64_t end)
{
    symbols_sort(table);
    for (size_t i = table->count; i-- > 0;) {
        SymbolEntry *entry = &table->entries[i];
        if (entry->start != table->entries[table->count - 1].start)
            break;
        const uint64_t size = end ? end - entry->start : -entry->start % PAGE_SIZE + PAGE_SIZE;
        entry->size = (uint32_t)MIN(size, UINT32_MAX);
    }
}

static void scan(Kallsyms *kallsyms)
{
    Cursor rest = textfile_cursor(kallsyms->text);
    Block block = {.text = rest.at};
    g_array_append_val(kallsyms->blocks, block);
    uint64_t previous = 0;
    bool is_sorted = true;
    for (Cursor words; textfile_next_line(&rest, &words);) {
        Line line;
        if (is_module_line(words) && !kallsyms->module_lines.at)
            kallsyms->module_lines = (Cursor){words.at, rest.end, false};
        if (is_module_line(words) || !parse_line(words, &line))
            continue;
        kallsyms->has_symbols = true;
        kallsyms->has_addresses |= line.entry.start != 0;
        if (line.entry.name_length <= strlen("_sinittext") && line.entry.name[0] == '_')
            note_mark(kallsyms, line.entry);
        if (!line.is_code)
            continue;
        if (words.at - block.text >= BLOCK_SIZE && line.entry.start > previous) {
            block = (Block){.start = line.entry.start, .text = words.at};
            g_array_append_val(kallsyms->blocks, block);
        }
        is_sorted &= line.entry.start >= previous;
        previous = line.entry.start;
    }
    if (!is_sorted)
        g_array_set_size(kallsyms->blocks, 1);
}

static void free_table(void *table)
{
    symbols_clear(table);
    g_free(table);
}

static void clear_block(void *block)
{
    g_clear_pointer(&((Block *)block)->table, free_table);
}

Kallsyms *kallsyms_new(GBytes *text)
{
    Kallsyms *kallsyms = g_new0(Kallsyms, 1);
    kallsyms->text = g_bytes_ref(text);
    kallsyms->blocks = g_array_new(FALSE, FALSE, sizeof(Block));
    g_array_set_clear_func(kallsyms->blocks, clear_block);
    scan(kallsyms);
    return kallsyms;
}

void kallsyms_free(Kallsyms *kallsyms)
{
    if (!kallsyms)
        return;
    g_clear_pointer(&kallsyms->modules, g_hash_table_unref);
    g_array_unref(kallsyms->blocks);
    g_bytes_unref(kallsyms->text);
    g_free(kallsyms);
}

static SymbolTable *block_table(Kallsyms *kallsyms, size_t index)
{
    Block *block = &g_array_index(kallsyms->blocks, Block, index);
    if (block->table)
        return block->table;
    const Block after_last = {.text = textfile_cursor(kallsyms->text).end};
    const Block *next = index + 1 < kallsyms->blocks->len ? block + 1 : &after_last;
    block->table = g_new0(SymbolTable, 1);
    Cursor rest = {block->text, next->text, false};
    for (Cursor words; textfile_next_line(&rest, &words);) {
        Line line;
        if (!is_module_line(words) && parse_line(words, &line) && line.is_code)
            symbols_add(block->table, line.entry);
    }
    limit_last_symbol(block->table, next->start);
    return block->table;
}

bool kallsyms_has_symbols(const Kallsyms *kallsyms)
{
    return kallsyms->has_symbols;
}

bool kallsyms_has_addresses(const Kallsyms *kallsyms)
{
    return kallsyms->has_addresses;
}

uint64_t kallsyms_address_of(Kallsyms *kallsyms, const char *name)
{
    for (size_t i = 0; i < MARK_COUNT; i++)
        if (strcmp(mark_names[i], name) == 0)
            return kallsyms->marks[i];
    uint64_t address = 0;
    for (size_t i = 0; i < kallsyms->blocks->len && !address; i++)
        address = symbols_start_of(block_table(kallsyms, i), name);
    return address;
}

bool kallsyms_find(Kallsyms *kallsyms, uint64_t address, Symbol *symbol)
{
    const uint64_t *marks = kallsyms->marks;
    const bool is_init = address >= marks[MARK_SINITTEXT] && address < marks[MARK_EINITTEXT];
    if (marks[MARK_ETEXT] && address >= marks[MARK_ETEXT] && !is_init)
        return false;
    const size_t rank =
        sorted_rank(kallsyms->blocks->data, kallsyms->blocks->len, sizeof(Block), address);
    return symbols_find(block_table(kallsyms, rank - 1), address, symbol);
}

static SymbolTable *table_for_tag(Kallsyms *kallsyms, Cursor tag)
{
    g_autofree char *text = g_strndup((const char *)tag.at, cursor_left(&tag));
    g_autofree char *name = module_name(text);
    SymbolTable *table = g_hash_table_lookup(kallsyms->modules, name);
    if (!table) {
        table = g_new0(SymbolTable, 1);
        g_hash_table_insert(kallsyms->modules, g_steal_pointer(&name), table);
    }
    return table;
}

static void parse_modules(Kallsyms *kallsyms)
{
    kallsyms->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_table);
    SymbolTable *table = NULL;
    Cursor last_tag = {0};
    for (Cursor words; textfile_next_line(&kallsyms->module_lines, &words);) {
        const Cursor tag = {memrchr(words.at, '[', cursor_left(&words)), words.end, false};
        if (!tag.at)
            continue;
        words.end = tag.at;
        Line line;
        Cursor trimmed;
        if (!textfile_next_line(&words, &trimmed) || !parse_line(trimmed, &line) || !line.is_code)
            continue;
        if (!table || cursor_left(&tag) != cursor_left(&last_tag) ||
            memcmp(tag.at, last_tag.at, cursor_left(&tag)) != 0)
            table = table_for_tag(kallsyms, tag);
        last_tag = tag;
        symbols_add(table, line.entry);
    }
}

SymbolTable *kallsyms_module(Kallsyms *kallsyms, const char *name)
{
    if (!kallsyms->modules)
        parse_modules(kallsyms);
    SymbolTable *table = g_hash_table_lookup(kallsyms->modules, name);
    if (table)
        limit_last_symbol(table, 0);
    return table;
}
