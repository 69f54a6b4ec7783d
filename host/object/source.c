#include "host/object/source.h"

#include <dwarf.h>

#include "host/object/demangle.h"
#include "host/object/sorted.h"
#include "proto/intmap.h"

enum {
    MAX_DEPTH = 128, /* of nested scopes */
    STRING_BLOCK_SIZE = 4096,
    MAX_OVERLAPS = 8,
};

/* One address range of a unit, a function or an inlined call. */
typedef struct {
    uint64_t start, end;
    Dwarf_Die die;
} Range;

struct SourceIndex {
    bool starts_at_zero;
    GArray *units;
    GHashTable *children; /* a DIE's bytes -> the ranges of the functions or calls directly in it */
    IntMap strings_made;  /* a mangled name or a relative path, by its place -> what to show */
    GStringChunk *strings;
};

static void add_ranges(const SourceIndex *index, GArray *ranges, Dwarf_Die *die)
{
    Range range = {.die = *die};
    Dwarf_Addr base = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0;)
        if (range.start < range.end && (range.start > 1 || index->starts_at_zero))
            g_array_append_val(ranges, range);
}

static int compare_ranges(const void *a, const void *b)
{
    const uint64_t first = ((const Range *)a)->start;
    const uint64_t second = ((const Range *)b)->start;
    return (first > second) - (first < second);
}

/* Of several that start together, as copies of one inline function do, the first counts. */
static Dwarf_Die *find_range(GArray *ranges, uint64_t address)
{
    size_t low = sorted_rank(ranges->data, ranges->len, sizeof(Range), address);
    Range *found = NULL;
    for (unsigned misses = 0; low > 0 && misses < MAX_OVERLAPS; low--) {
        Range *range = &g_array_index(ranges, Range, low - 1);
        if (found && range->start != found->start)
            break;
        if (address < range->end)
            found = range;
        else
            misses++;
    }
    return found ? &found->die : NULL;
}

SourceIndex *source_index_new(Dwarf *dwarf, bool starts_at_zero)
{
    SourceIndex *index = g_new0(SourceIndex, 1);
    index->starts_at_zero = starts_at_zero;
    index->units = g_array_new(FALSE, FALSE, sizeof(Range));
    index->children = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    index->strings = g_string_chunk_new(STRING_BLOCK_SIZE);
    /* Not .debug_aranges: clang writes none, and a mixed build has it for some units only. */
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        if (die.addr)
            add_ranges(index, index->units, &die);
    g_array_sort(index->units, compare_ranges);
    return index;
}

void source_index_free(SourceIndex *index)
{
    if (!index)
        return;
    g_array_unref(index->units);
    g_hash_table_unref(index->children);
    intmap_clear(&index->strings_made);
    g_string_chunk_free(index->strings);
    g_free(index);
}

/* Whether functions or calls (`wanted`) can be nested in an entry with this tag. A function can
 * hold another: a lambda, or a method of a local class. */
static bool may_hold(int tag, int wanted, bool is_thorough)
{
    switch (tag) {
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
        return true;
    case DW_TAG_namespace:
    case DW_TAG_module:
        return wanted == DW_TAG_subprogram;
    case DW_TAG_subprogram:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return wanted == DW_TAG_subprogram && is_thorough;
    default:
        return false;
    }
}

typedef struct {
    const SourceIndex *index;
    GArray *ranges;
    int wanted;
    bool is_thorough; /* also looks inside functions and types, which is most of a unit */
} Collector;

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static void collect(const Collector *collector, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    if (depth > MAX_DEPTH || dwarf_child(parent, &die) != 0)
        return;
    do {
        const int tag = dwarf_tag(&die);
        if (tag == collector->wanted)
            add_ranges(collector->index, collector->ranges, &die);
        if (may_hold(tag, collector->wanted, collector->is_thorough))
            collect(collector, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static Dwarf_Die *find_child(SourceIndex *index, Dwarf_Die *parent, Collector collector,
                             uint64_t address)
{
    /* A unit has two lists. Its first entry is longer than a byte, so the keys are distinct. */
    void *key = (char *)parent->addr + collector.is_thorough;
    collector.ranges = g_hash_table_lookup(index->children, key);
    if (!collector.ranges) {
        collector.index = index;
        collector.ranges = g_array_new(FALSE, FALSE, sizeof(Range));
        collect(&collector, parent, 0);
        g_array_sort(collector.ranges, compare_ranges);
        g_hash_table_insert(index->children, key, collector.ranges);
    }
    return find_range(collector.ranges, address);
}

/* The function that holds `address`, then the calls inlined into it, outermost first. */
static size_t find_scopes(SourceIndex *index, Dwarf_Die *unit, uint64_t address, Dwarf_Die **scopes)
{
    Dwarf_Die *scope = find_child(index, unit, (Collector){.wanted = DW_TAG_subprogram}, address);
    if (!scope)
        scope = find_child(index, unit,
                           (Collector){.wanted = DW_TAG_subprogram, .is_thorough = true}, address);
    size_t count = 0;
    while (scope && count < MAX_DEPTH) {
        scopes[count++] = scope;
        scope = find_child(index, scope, (Collector){.wanted = DW_TAG_inlined_subroutine}, address);
    }
    return count;
}

static const char *recall(const SourceIndex *index, const char *original)
{
    return (const char *)(uintptr_t)intmap_get(&index->strings_made, (uintptr_t)original);
}

static const char *remember(SourceIndex *index, const char *original, const char *text)
{
    const char *kept = g_string_chunk_insert_const(index->strings, text);
    intmap_put(&index->strings_made, (uintptr_t)original, (uintptr_t)kept);
    return kept;
}

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *function_name(SourceIndex *index, Dwarf_Die *die)
{
    const char *mangled = string_attribute(die, DW_AT_linkage_name);
    if (!mangled)
        mangled = string_attribute(die, DW_AT_MIPS_linkage_name);
    if (!mangled)
        return string_attribute(die, DW_AT_name);
    if (recall(index, mangled))
        return recall(index, mangled);
    g_autofree char *name = demangle(mangled);
    return remember(index, mangled, name);
}

static const char *full_path(SourceIndex *index, Dwarf_Die *unit, const char *path)
{
    if (!path || path[0] == '/')
        return path;
    if (recall(index, path))
        return recall(index, path);
    const char *folder = string_attribute(unit, DW_AT_comp_dir);
    const bool is_below = folder && !g_str_has_prefix(path, folder);
    g_autofree char *full = is_below ? g_build_filename(folder, path, NULL) : g_strdup(path);
    return remember(index, path, full);
}

/* Where an inlined call was made. */
static SourceFrame call_site(SourceIndex *index, Dwarf_Die *unit, Dwarf_Die *call)
{
    SourceFrame frame = {0};
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    Dwarf_Files *files = NULL;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) == 0 &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0)
        frame.file = full_path(index, unit, dwarf_filesrc(files, number, NULL, NULL));
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number) == 0)
        frame.line = (uint32_t)number;
    return frame;
}

/* libdw opens the path that a unit gives for its .dwo file, and would wait for ever on a FIFO. */
static bool may_open_split_unit(Dwarf_Die *unit)
{
    const char *name = string_attribute(unit, DW_AT_dwo_name);
    if (!name)
        name = string_attribute(unit, DW_AT_GNU_dwo_name);
    const char *folder = string_attribute(unit, DW_AT_comp_dir);
    if (!name || (name[0] != '/' && (!folder || folder[0] != '/')))
        return false;
    g_autofree char *path = g_build_filename(name[0] == '/' ? "" : folder, name, NULL);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

size_t source_index_find(SourceIndex *index, uint64_t address, SourceFrame *frames, size_t capacity)
{
    Dwarf_Die *unit = find_range(index->units, address);
    if (!unit || capacity == 0)
        return 0;
    /* With -gsplit-dwarf the lines are here, and the functions in a .dwo file. */
    Dwarf_Die split = {0};
    uint8_t type = 0;
    dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
    if (type == DW_UT_skeleton && may_open_split_unit(unit))
        dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    Dwarf_Die *scopes[MAX_DEPTH];
    size_t depth =
        capacity == 1 ? 0 : find_scopes(index, split.addr ? &split : unit, address, scopes);
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    if (!line && depth == 0)
        return 0;
    int number = 0;
    dwarf_lineno(line, &number);
    frames[0] = (SourceFrame){.file = full_path(index, unit, dwarf_linesrc(line, NULL, NULL)),
                              .line = (uint32_t)number};
    size_t count = 1;
    for (; depth > 0; depth--) {
        frames[count - 1].function = function_name(index, scopes[depth - 1]);
        /* When room runs out, the last frame is overwritten, so that it ends as the outermost. */
        if (depth > 1) {
            count += count < capacity;
            frames[count - 1] = call_site(index, unit, scopes[depth - 1]);
        }
    }
    return count;
}
