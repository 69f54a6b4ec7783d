#include "host/object/kallsyms.h"

#include "host/base/textfile.h"
#include "host/object/module.h"

enum {
    SHORT_LINE_LENGTH = 24,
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

struct Kallsyms {
    GBytes *text;
    SymbolTable core;
    uint64_t marks[MARK_COUNT];
    bool has_symbols, has_addresses;
    Cursor module_lines; /* from the first line of a module on; parsed when one is hit */
    GHashTable *modules; /* name -> SymbolTable */
};

typedef struct {
    SymbolEntry entry;
    bool is_code;
} Line;

static inline bool parse_line(Cursor text, Line *line)
{
    const uint64_t address = textfile_take_hex(&text);
    const uint8_t type = cursor_u8(&text);
    if (!textfile_is_space(cursor_u8(&text)))
        return false;
    textfile_skip_spaces(&text);
    /* ARM's $a, $t, $x and $d mark kinds of bytes, and share their addresses with functions. */
    if (!cursor_left(&text) || cursor_left(&text) > UINT16_MAX || text.at[0] == '$')
        return false;
    line->is_code = type == 't' || type == 'T' || type == 'w' || type == 'W';
    line->entry = (SymbolEntry){.start = address,
                                .name = (const char *)text.at,
                                .size = UINT32_MAX,
                                .name_length = (uint16_t)cursor_left(&text),
                                .is_open_ended = true};
    return true;
}

static void note_mark(Kallsyms *kallsyms, const SymbolEntry *entry)
{
    for (size_t i = 0; i < MARK_COUNT; i++)
        if (strncmp(mark_names[i], entry->name, entry->name_length) == 0 &&
            strlen(mark_names[i]) == entry->name_length)
            kallsyms->marks[i] = entry->start;
}

/* Nothing follows the last function to end it, so it gets the rest of its page and one more. */
static void limit_last_symbol(SymbolTable *table)
{
    symbols_sort(table);
    for (size_t i = table->count; i-- > 0;) {
        SymbolEntry *entry = &table->entries[i];
        if (entry->start != table->entries[table->count - 1].start)
            break;
        entry->size = (uint32_t)(-entry->start % PAGE_SIZE + PAGE_SIZE);
    }
}

Kallsyms *kallsyms_new(GBytes *text)
{
    Kallsyms *kallsyms = g_new0(Kallsyms, 1);
    kallsyms->text = g_bytes_ref(text);
    Cursor rest = textfile_cursor(text);
    symbols_reserve(&kallsyms->core, cursor_left(&rest) / SHORT_LINE_LENGTH);
    for (Cursor words; textfile_next_line(&rest, &words);) {
        Line line;
        if (words.end[-1] == ']') {
            if (!kallsyms->module_lines.at)
                kallsyms->module_lines = (Cursor){words.at, rest.end, false};
        } else if (parse_line(words, &line)) {
            const SymbolEntry *entry = &line.entry;
            kallsyms->has_symbols = true;
            kallsyms->has_addresses |= entry->start != 0;
            if (entry->name[0] == '_' && entry->name_length <= strlen("_sinittext"))
                note_mark(kallsyms, entry);
            if (line.is_code && entry->start)
                symbols_add(&kallsyms->core, *entry);
        }
    }
    limit_last_symbol(&kallsyms->core);
    return kallsyms;
}

void kallsyms_free(Kallsyms *kallsyms)
{
    if (!kallsyms)
        return;
    g_clear_pointer(&kallsyms->modules, g_hash_table_unref);
    symbols_clear(&kallsyms->core);
    g_bytes_unref(kallsyms->text);
    g_free(kallsyms);
}

bool kallsyms_has_symbols(const Kallsyms *kallsyms)
{
    return kallsyms->has_symbols;
}

bool kallsyms_has_addresses(const Kallsyms *kallsyms)
{
    return kallsyms->has_addresses;
}

uint64_t kallsyms_address_of(const Kallsyms *kallsyms, const char *name)
{
    for (size_t i = 0; i < MARK_COUNT; i++)
        if (strcmp(mark_names[i], name) == 0)
            return kallsyms->marks[i];
    return symbols_start_of(&kallsyms->core, name);
}

bool kallsyms_find(Kallsyms *kallsyms, uint64_t address, Symbol *symbol)
{
    const uint64_t *marks = kallsyms->marks;
    const bool is_init = address >= marks[MARK_SINITTEXT] && address < marks[MARK_EINITTEXT];
    if (marks[MARK_ETEXT] && address >= marks[MARK_ETEXT] && !is_init)
        return false;
    return symbols_find(&kallsyms->core, address, symbol);
}

static void free_table(void *table)
{
    symbols_clear(table);
    g_free(table);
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
        if (!textfile_next_line(&words, &trimmed) || !parse_line(trimmed, &line) || !line.is_code ||
            !line.entry.start)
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
        limit_last_symbol(table);
    return table;
}
