#include "host/analyze/catalog.h"
#include "host/object/bundle.h"

#include <libiberty/demangle.h>
#include <stdlib.h>
#include <sys/mman.h>

#define KERNEL_NAME "[kernel.kallsyms]"
#define LINKER_PREFIX "__dl_"

static uint32_t intern_entry(Catalog *catalog, const CatalogEntry *entry)
{
    return INTERN_BY(catalog->entries, entry, offsetof(CatalogEntry, code));
}

static void add_unmapped(Catalog *catalog, const char *name, bool is_kernel)
{
    const BinaryKey key = {.kind = BINARY_OPAQUE, .path = name};
    const CatalogEntry entry = {
        .start = catalog->entries.count,
        .code = {binary_set_get(catalog->set, &key), name, .is_kernel = is_kernel}};
    intern_entry(catalog, &entry);
}

Catalog *catalog_new(const PerfFile *file, const SymbolPaths *paths, GError **error)
{
    const BinaryOrigin origin = {
        .arch = file->arch,
        .recording_id = file->notes ? file->notes->recording_id : NULL,
        .kernel_id = file->notes ? file->notes->kernel_id : NULL,
        .embedded_kallsyms = file->kallsyms,
        .hostname = file->hostname,
        .os_release = file->os_release,
        .finished_at = file->finished_at,
    };
    BinarySet *set = file->archive ? bundle_open(file->archive->folder, paths, &origin, error)
                                   : binary_set_new(paths, &origin, error);
    if (!set)
        return NULL;
    Catalog *catalog = g_new0(Catalog, 1);
    catalog->file = file;
    catalog->set = set;
    catalog->with_symbols = g_hash_table_new(NULL, NULL);
    const char *unknown = file->tool == TOOL_SIMPLEPERF ? "unknown" : "[unknown]";
    add_unmapped(catalog, unknown, false);
    add_unmapped(catalog, unknown, true);
    add_unmapped(catalog, "[guest]", false);
    add_unmapped(catalog, "[guest.kernel.kallsyms]", true);
    return catalog;
}

void catalog_free(Catalog *catalog)
{
    binary_set_free(catalog->set);
    intern_clear(&catalog->entries.base);
    g_hash_table_unref(catalog->with_symbols);
    g_free(catalog);
}

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "[heap]",
                                           "[stack", "/SYSV",     "[anon:"};
    for (size_t i = 0; *path && i < G_N_ELEMENTS(prefixes); i++)
        if (path[1] == prefixes[i][1] && g_str_has_prefix(path, prefixes[i]))
            return true;
    return !*path;
}

static BinaryKind kind_of(const PerfFile *file, const PerfMmap *mmap, bool is_kernel)
{
    const char *path = mmap->path;
    if (is_kernel && (g_str_has_prefix(path, "[kernel.kallsyms") || strstr(path, "vmlinux")))
        return BINARY_KERNEL;
    if (is_kernel)
        return *path == '[' || *path == '/' ? BINARY_MODULE : BINARY_OPAQUE;
    if (g_str_has_prefix(path, "[vdso"))
        return BINARY_VDSO;
    if (file->tool == TOOL_SIMPLEPERF) {
        const EmbeddedFile *embedded = g_hash_table_lookup(file->embedded_files, path);
        if (mmap->protection & SIMPLEPERF_PROT_JIT ||
            (embedded && embedded->kind == EMBEDDED_SYMBOL_MAP))
            return BINARY_JIT;
    } else if (is_anonymous(path) && mmap->protection & PROT_EXEC) {
        return BINARY_JIT;
    }
    return *path == '[' || is_anonymous(path) ? BINARY_OPAQUE : BINARY_FILE;
}

/* simpleperf keeps JIT code in files named like "perf.data_jit_app_cache:784-1640". */
static const char *name_to_show(Binary *binary)
{
    const char *name = binary_name(binary);
    if (binary_key(binary)->kind != BINARY_JIT)
        return name;
    if (strstr(name, "jit_app_cache"))
        return "[JIT app cache]";
    return strstr(name, "jit_zygote_cache") ? "[JIT zygote cache]" : name;
}

static Code describe(Catalog *catalog, const PerfMmap *mmap, BinaryKind kind, bool is_kernel)
{
    const PerfFile *file = catalog->file;
    BinaryKey key = {.kind = kind,
                     .path = mmap->path,
                     .identity = mmap->identity,
                     .start = mmap->start,
                     .length = mmap->length,
                     .pgoff = mmap->pgoff,
                     .pid = (uint32_t)mmap->pid,
                     .inode = mmap->inode,
                     .inode_generation = mmap->inode_generation};
    g_autofree char *map_path = NULL;
    if (kind == BINARY_KERNEL) {
        const char *bracket = strchr(mmap->path, ']');
        key.path = KERNEL_NAME;
        key.reference_symbol = bracket && bracket[1] ? bracket + 1 : NULL;
    } else if (kind == BINARY_JIT && file->tool != TOOL_SIMPLEPERF) {
        key.path = map_path = g_strdup_printf("/tmp/perf-%d.map", mmap->pid);
    }
    const Identity *listed = g_hash_table_lookup(file->build_ids, key.path);
    if (listed && key.identity.kind == IDENTITY_NONE)
        key.identity = *listed;
    Binary *binary = binary_set_get(catalog->set, &key);
    return (Code){
        .binary = binary,
        .name = name_to_show(binary),
        .is_kernel = is_kernel,
        .is_executable = mmap->protection & PROT_EXEC,
        .uses_addresses = kind != BINARY_FILE && kind != BINARY_VDSO,
        .start = mmap->start,
        .length = mmap->length,
        .pgoff = mmap->pgoff,
        .embedded = g_hash_table_lookup(file->embedded_files, key.path),
    };
}

static Mapping add_code(Catalog *catalog, const PerfMmap *mmap, BinaryKind kind, bool is_kernel)
{
    const bool is_file = kind == BINARY_FILE;
    const CatalogEntry entry = {
        .path = mmap->path,
        .start = is_kernel ? mmap->start : kind == BINARY_VDSO && mmap->start > UINT32_MAX,
        .pgoff = is_file ? mmap->pgoff : 0,
        .inode = is_file ? mmap->inode : 0,
        .inode_generation = is_file ? mmap->inode_generation : 0,
        .pid = kind == BINARY_JIT ? (uint32_t)mmap->pid : 0,
        .protection = mmap->protection,
        .identity = mmap->identity,
        .is_kernel = is_kernel,
    };
    const uint32_t index = intern_entry(catalog, &entry);
    Code *code = &catalog->entries.at[index].code;
    if (!code->binary)
        *code = describe(catalog, mmap, kind, is_kernel);
    /* Old kernels give the vdso a pgoff that is no offset. */
    const uint64_t pgoff = is_file ? mmap->pgoff : 0;
    return (Mapping){.start = mmap->start,
                     .end = mmap->start + MIN(mmap->length, UINT64_MAX - mmap->start),
                     .bias = code->uses_addresses ? 0 : pgoff - mmap->start,
                     .code = index};
}

Mapping catalog_add_mmap(Catalog *catalog, const PerfMmap *mmap, bool is_kernel)
{
    const BinaryKind kind = kind_of(catalog->file, mmap, is_kernel);
    Mapping mapping = add_code(catalog, mmap, kind, is_kernel);
    /* The recorder could not see where the kernel is. */
    if (kind == BINARY_KERNEL && !mapping.end)
        mapping.end = UINT64_MAX;
    return mapping;
}

Mapping catalog_add_kernel_symbol(Catalog *catalog, const PerfMmap *mmap)
{
    const Mapping mapping = add_code(catalog, mmap, BINARY_OPAQUE, true);
    binary_add_recorded_symbol(catalog_code(catalog, mapping.code)->binary, mmap->start,
                               mmap->length, mmap->path);
    return mapping;
}

/* As simpleperf shows it: with its parameters, and marked if it is the dynamic linker's copy. */
static char *demangle_embedded(const char *name)
{
    const bool is_linker = g_str_has_prefix(name, LINKER_PREFIX);
    name += is_linker ? strlen(LINKER_PREFIX) : 0;
    char *plain = name[0] == '_' ? cplus_demangle(name, DMGL_PARAMS | DMGL_AUTO) : NULL;
    char *shown = g_strconcat(is_linker ? "[linker]" : "", plain ? plain : name, NULL);
    free(plain);
    return shown;
}

/* What turns the address of an embedded symbol into an offset. */
static uint64_t embedded_bias(const Code *code)
{
    const EmbeddedFile *embedded = code->embedded;
    if (embedded->kind == EMBEDDED_MODULE)
        return code->start + embedded->min_offset - embedded->min_address;
    if (embedded->kind != EMBEDDED_ELF || code->uses_addresses)
        return 0;
    return (embedded->has_min_offset ? embedded->min_offset : code->pgoff) - embedded->min_address;
}

uint64_t catalog_link_address(const Catalog *catalog, uint32_t index, uint64_t offset)
{
    const Code *code = catalog_code(catalog, index);
    if (code->embedded && !binary_local_path(code->binary))
        return offset - embedded_bias(code);
    return binary_link_address(code->binary, offset);
}

static void add_symbols(const Code *code, const EmbeddedFile *embedded, uint64_t bias)
{
    for (guint i = 0; i < embedded->symbols->len; i++) {
        const EmbeddedSymbol *symbol = &g_array_index(embedded->symbols, EmbeddedSymbol, i);
        if (embedded != code->embedded && symbol->address - code->start >= code->length)
            continue;
        g_autofree char *name = demangle_embedded(symbol->name);
        binary_add_recorded_symbol(code->binary, symbol->address + bias, symbol->size, name);
    }
}

void catalog_load_embedded_symbols(Catalog *catalog, uint32_t index)
{
    const Code *code = catalog_code(catalog, index);
    if (!g_hash_table_add(catalog->with_symbols, code->binary))
        return;
    if (code->embedded)
        add_symbols(code, code->embedded, embedded_bias(code));
    /* Without a module's file, simpleperf lists its functions with the kernel's. */
    const EmbeddedFile *kernel = g_hash_table_lookup(catalog->file->embedded_files, KERNEL_NAME);
    if (kernel && binary_key(code->binary)->kind == BINARY_MODULE)
        add_symbols(code, kernel, 0);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(a, b);
}

GPtrArray *catalog_list_binaries(Catalog *catalog)
{
    GPtrArray *binaries = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) mapped_paths = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = CODE_FIRST_MAPPED; i < catalog->entries.count; i++) {
        const Code *code = catalog_code(catalog, i);
        if (!code->is_executable || !g_hash_table_add(seen, code->binary))
            continue;
        catalog_load_embedded_symbols(catalog, i);
        g_ptr_array_add(binaries, code->binary);
        g_hash_table_add(mapped_paths, (char *)binary_key(code->binary)->path);
    }
    GHashTable *build_ids = catalog->file->build_ids;
    g_autoptr(GList) paths = g_list_sort(g_hash_table_get_keys(build_ids), compare_paths);
    for (const GList *path = paths; path; path = path->next) {
        const Identity *identity = g_hash_table_lookup(build_ids, path->data);
        const BinaryKey key = {.kind = BINARY_FILE, .path = path->data, .identity = *identity};
        if (!g_hash_table_contains(mapped_paths, path->data))
            g_ptr_array_add(binaries, binary_set_get(catalog->set, &key));
    }
    return binaries;
}
