#include "host/object/jit.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "host/base/textfile.h"
#include "host/object/symbols.h"
#include "symfs/symfs.h"

enum {
    JITDUMP_MAGIC = 0x4a695444,
    JITDUMP_CODE_LOAD = 0,
    JITDUMP_CODE_MOVE = 1,
    JITDUMP_RECORD_HEADER_SIZE = 16,
};

struct JitNames {
    GBytes *map, *dump;
    SymbolTable symbols;
    uint64_t *reach; /* for each symbol, the highest end of it and those before it */
    bool met_conflict;
};

/* A later process with the same id would have made the file after the recording. */
static bool is_from_recording(const Places *places, const char *path)
{
    struct statx status;
    if (!places->was_recorded_here || statx(AT_FDCWD, path, 0, STATX_BTIME | STATX_MTIME, &status))
        return false;
    const int64_t made_at =
        status.stx_mask & STATX_BTIME ? status.stx_btime.tv_sec : status.stx_mtime.tv_sec;
    return made_at <= places->origin.finished_at / G_USEC_PER_SEC;
}

/* A recording can call any path JIT code, and anyone can plant a link in /tmp. */
static bool may_be_runtimes_own(const char *path)
{
    return (fnmatch("/tmp/perf-[0-9]*.map", path, FNM_PATHNAME) == 0 ||
            fnmatch("/jit-[0-9]*.dump", strrchr(path, '/'), 0) == 0) &&
           !g_file_test(path, G_FILE_TEST_IS_SYMLINK);
}

char *jit_find_file(const Places *places, uint32_t pid, SymfsJitKind kind, const char *device_path)
{
    /* A device's own path may hold another process's file by now, so ours come from the store. */
    if (places->origin.recording_id) {
        for (char **store = places->stores; *store; store++) {
            g_autofree char *path = symfs_jit_path(*store, places->origin.recording_id, pid, kind);
            if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
                return g_steal_pointer(&path);
        }
        return NULL;
    }
    g_autofree char *path = device_path ? symfs_path_below(places->root, device_path) : NULL;
    if (!path || !g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
        (places->uses_this_machine && !may_be_runtimes_own(path)) ||
        !(places->paths.symfs || is_from_recording(places, path)))
        return NULL;
    return g_steal_pointer(&path);
}

/* "START SIZE NAME" on each line. */
static void read_map(JitNames *names, const char *path)
{
    names->map = textfile_read(path, NULL);
    if (!names->map)
        return;
    Cursor text = textfile_cursor(names->map);
    for (Cursor line; textfile_next_line(&text, &line);) {
        const uint64_t start = textfile_take_hex(&line);
        const uint64_t size = textfile_take_hex(&line);
        if (cursor_left(&line) && size <= UINT32_MAX)
            symbols_add(&names->symbols, (SymbolEntry){.start = start,
                                                       .name = (const char *)line.at,
                                                       .size = (uint32_t)size,
                                                       .name_length = (uint16_t)MIN(
                                                           cursor_left(&line), UINT16_MAX)});
    }
}

/* `loaded` maps the runtime's index of a function to one more than ours. */
static void read_dump_record(JitNames *names, uint32_t type, Cursor record, IntMap *loaded)
{
    cursor_take(&record, 2 * sizeof(uint32_t) + sizeof(uint64_t)); /* pid, tid and vma */
    if (type == JITDUMP_CODE_MOVE)
        cursor_u64(&record); /* the old address */
    SymbolEntry entry = {.start = cursor_u64(&record)};
    const uint64_t size = cursor_u64(&record);
    const uint64_t index = cursor_u64(&record);
    if (type == JITDUMP_CODE_LOAD) {
        entry.name = cursor_string(&record);
        entry.size = (uint32_t)size;
        if (!cursor_take(&record, size) || record.failed || !entry.name[0])
            return;
        symbols_add(&names->symbols, entry);
        intmap_put(loaded, index, names->symbols.count);
    } else if (!record.failed && intmap_get(loaded, index)) {
        SymbolEntry moved = names->symbols.entries[intmap_get(loaded, index) - 1];
        moved.start = entry.start;
        symbols_add(&names->symbols, moved);
    }
}

static void read_dump(JitNames *names, const char *path)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    if (!file)
        return;
    names->dump = g_mapped_file_get_bytes(file);
    Cursor rest = cursor_over(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
    Cursor header = rest;
    if (cursor_u32(&header) != JITDUMP_MAGIC)
        return;
    cursor_u32(&header); /* the version */
    cursor_take(&rest, cursor_u32(&header));
    IntMap loaded = {0};
    while (cursor_left(&rest)) {
        const uint32_t type = cursor_u32(&rest);
        const uint64_t size = cursor_u32(&rest);
        cursor_u64(&rest); /* the time */
        const Cursor record = cursor_slice(&rest, size - JITDUMP_RECORD_HEADER_SIZE);
        if (type == JITDUMP_CODE_LOAD || type == JITDUMP_CODE_MOVE)
            read_dump_record(names, type, record, &loaded);
    }
    intmap_clear(&loaded);
}

JitNames *jit_names_new(const Places *places, const BinaryKey *key, const char *jitdump_path)
{
    JitNames *names = g_new0(JitNames, 1);
    g_autofree char *dump = jit_find_file(places, key->pid, SYMFS_JITDUMP, jitdump_path);
    g_autofree char *map = jit_find_file(places, key->pid, SYMFS_PERF_MAP, key->path);
    if (dump)
        read_dump(names, dump);
    /* A runtime that writes both may spell one function in two ways. */
    if (map && names->symbols.count == 0)
        read_map(names, map);
    symbols_sort(&names->symbols);
    names->reach = g_new(uint64_t, names->symbols.count);
    uint64_t reach = 0;
    for (size_t i = 0; i < names->symbols.count; i++) {
        const SymbolEntry *entry = &names->symbols.entries[i];
        reach = MAX(reach, entry->start + entry->size);
        names->reach[i] = reach;
    }
    return names;
}

void jit_names_free(JitNames *names)
{
    if (!names)
        return;
    symbols_clear(&names->symbols);
    g_bytes_unref(names->map);
    g_bytes_unref(names->dump);
    g_free(names->reach);
    g_free(names);
}

static const SymbolEntry *find_entry(JitNames *names, uint64_t address, const char **name)
{
    const SymbolEntry *found = NULL;
    for (size_t i = symbols_rank(&names->symbols, address); i-- > 0 && names->reach[i] > address;) {
        const SymbolEntry *entry = &names->symbols.entries[i];
        if (address - entry->start >= entry->size)
            continue;
        if (!found) {
            found = entry;
            *name = symbols_name(&names->symbols, i);
        } else if (strcmp(*name, symbols_name(&names->symbols, i)) != 0) {
            names->met_conflict = true;
            return NULL;
        }
    }
    return found;
}

bool jit_names_find(JitNames *names, uint64_t address, Symbol *symbol)
{
    const char *name = NULL;
    const SymbolEntry *entry = find_entry(names, address, &name);
    if (entry)
        *symbol = (Symbol){name, entry->start, entry->size};
    return entry;
}

const uint8_t *jit_names_code(JitNames *names, uint64_t address, size_t *size)
{
    const char *name = NULL;
    const SymbolEntry *entry = names->map ? NULL : find_entry(names, address, &name);
    if (!entry)
        return NULL;
    /* In a jitdump the code follows the name. */
    *size = entry->size - (address - entry->start);
    return (const uint8_t *)entry->name + strlen(entry->name) + 1 + (address - entry->start);
}

const char *jit_names_problem(const JitNames *names)
{
    if (names->symbols.count == 0)
        return "it is generated code, and the process left no perf-PID.map or jitdump; have the "
               "runtime write one (node --perf-basic-prof, java -XX:+DumpPerfMapAtExit)";
    if (names->met_conflict)
        return "the runtime put different functions at the same addresses; record for less time, "
               "or keep it from discarding compiled code";
    return NULL;
}
