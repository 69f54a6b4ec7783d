#include "host/object/kernel.h"

#include <inttypes.h>

#include "host/base/textfile.h"
#include "host/object/kallsyms.h"
#include "host/object/module.h"
#include "symfs/symfs.h"

enum {
    PAGE_SIZE = 4096,
    MAX_SOURCES = 8,
};

typedef enum {
    TRUST_NONE,     /* it just lies in a likely place */
    TRUST_USER,     /* the user named it */
    TRUST_RECORDER, /* it was taken with the recording */
} Trust;

typedef struct {
    char *path; /* NULL for the one inside the recording */
    Trust trust;
    bool is_this_machines, is_running_kernel;
    bool was_read;
    Kallsyms *kallsyms; /* NULL if it is missing or was refused */
} Source;

struct KernelNames {
    GMutex lock;
    const Places *places;
    const BinaryKey *mapping;
    Source sources[MAX_SOURCES];
    size_t source_count;
    bool has_listed_sources;
    GHashTable *module_tables; /* a module's key -> its SymbolTable, or NULL */
    char *refusal;             /* of the first source that was refused */
};

KernelNames *kernel_names_new(const Places *places)
{
    KernelNames *names = g_new0(KernelNames, 1);
    g_mutex_init(&names->lock);
    names->places = places;
    names->module_tables = g_hash_table_new(NULL, NULL);
    return names;
}

void kernel_names_free(KernelNames *names)
{
    if (!names)
        return;
    for (size_t i = 0; i < names->source_count; i++) {
        g_free(names->sources[i].path);
        kallsyms_free(names->sources[i].kallsyms);
    }
    g_hash_table_unref(names->module_tables);
    g_free(names->refusal);
    g_mutex_clear(&names->lock);
    g_free(names);
}

void kernel_names_set_mapping(KernelNames *names, const BinaryKey *key)
{
    g_mutex_lock(&names->lock);
    if (!names->mapping)
        names->mapping = key;
    g_mutex_unlock(&names->lock);
}

/* Whether the raw ELF notes in a file of /sys hold the build id that `key` has. */
static bool has_build_id(const char *notes_path, const BinaryKey *key)
{
    g_autofree char *notes = NULL;
    gsize size = 0;
    if (!g_file_get_contents(notes_path, &notes, &size, NULL))
        return false;
    const Identity identity = identity_from_notes(notes, size);
    return identity_equal(&identity, &key->identity);
}

static bool is_running_here(const KernelNames *names)
{
    if (!names->places->uses_this_machine || !names->mapping)
        return false;
    return identity_is_known(&names->mapping->identity)
               ? has_build_id("/sys/kernel/notes", names->mapping)
               : names->places->was_recorded_here;
}

static void add_source(KernelNames *names, Source source)
{
    names->sources[names->source_count++] = source;
}

static void list_sources(KernelNames *names)
{
    const Places *places = names->places;
    names->has_listed_sources = true;
    if (places->paths.kallsyms) {
        add_source(names, (Source){.path = g_strdup(places->paths.kallsyms), .trust = TRUST_USER});
        return;
    }
    if (places->origin.embedded_kallsyms)
        add_source(names, (Source){.trust = TRUST_RECORDER});
    for (char **store = places->stores; *store && places->origin.kernel_id; store++)
        add_source(names,
                   (Source){.path = symfs_kernel_path(*store, places->origin.kernel_id, "kallsyms"),
                            .trust = TRUST_RECORDER});
    if (!places->uses_this_machine) {
        add_source(names, (Source){.path = g_build_filename(places->root, "kallsyms", NULL)});
        add_source(names, (Source){.path = g_build_filename(places->root, "proc/kallsyms", NULL)});
    }
    /* perf's copy first: the kernel takes some 50 ms to write its own out. */
    char *kept = names->mapping
                     ? places_perf_cache_path(places, &names->mapping->identity, "kallsyms")
                     : NULL;
    if (kept)
        add_source(names, (Source){.path = kept, .is_this_machines = true});
    if (is_running_here(names))
        add_source(names, (Source){.path = g_strdup("/proc/kallsyms"),
                                   .is_this_machines = true,
                                   .is_running_kernel = true});
}

/* Recorders end the mapping at _etext or _edata, or else let it run far beyond the kernel. */
static bool ends_alike(Kallsyms *kallsyms, const BinaryKey *mapping, bool is_our_recording)
{
    const uint64_t text_end = kallsyms_address_of(kallsyms, "_etext");
    const uint64_t end = mapping->start + mapping->length;
    if (end == text_end)
        return true;
    return !is_our_recording &&
           (mapping->length == 0 || end == kallsyms_address_of(kallsyms, "_edata") ||
            (end - mapping->pgoff) / 2 > text_end - mapping->pgoff);
}

/* What is wrong with it, to follow its name; NULL if nothing is. For g_free. */
static char *find_fault(const KernelNames *names, Kallsyms *kallsyms, const Source *source)
{
    const BinaryKey *mapping = names->mapping;
    const Trust trust = source->trust;
    if (!kallsyms_has_symbols(kallsyms))
        return g_strdup("holds no kernel symbols");
    if (!kallsyms_has_addresses(kallsyms))
        return g_strdup(
            "has only zeros for addresses, as kptr_restrict shows them to all but root");
    if (!mapping || !mapping->reference_symbol || !mapping->reference_symbol[0] || !mapping->pgoff)
        return trust == TRUST_NONE
                   ? g_strdup("cannot be checked, since the recording has no kernel address")
                   : NULL;
    const uint64_t reference = kallsyms_address_of(kallsyms, mapping->reference_symbol);
    if (!reference)
        return g_strdup_printf("lacks %s, so it is cut short or from another build",
                               mapping->reference_symbol);
    /* Any recording can claim this machine's kernel, and must not learn where that lies. */
    if (reference != mapping->pgoff && source->is_this_machines)
        return g_strdup("is from another boot or build");
    if (reference != mapping->pgoff)
        return g_strdup_printf("is from another boot or build: it has %s at 0x%" PRIx64
                               ", and the recording at 0x%" PRIx64,
                               mapping->reference_symbol, reference, mapping->pgoff);
    if (trust != TRUST_RECORDER && !kallsyms_address_of(kallsyms, "_etext"))
        return g_strdup("lacks _etext, so it is cut short");
    if (trust != TRUST_RECORDER &&
        !ends_alike(kallsyms, mapping, names->places->origin.recording_id))
        return g_strdup_printf("is from another build: its code ends at 0x%" PRIx64
                               ", and the recording's at 0x%" PRIx64,
                               kallsyms_address_of(kallsyms, "_etext"),
                               mapping->start + mapping->length);
    return NULL;
}

static Kallsyms *read_source(KernelNames *names, const Source *source)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) text = source->path ? textfile_read(source->path, &error)
                                          : g_bytes_ref(names->places->origin.embedded_kallsyms);
    if (!text) {
        if (!names->refusal && error_status(error) != STATUS_USAGE)
            names->refusal = g_strdup(error->message);
        return NULL;
    }
    g_autoptr(Kallsyms) kallsyms = kallsyms_new(text);
    g_autofree char *fault = find_fault(names, kallsyms, source);
    if (!fault)
        return g_steal_pointer(&kallsyms);
    if (!names->refusal)
        names->refusal =
            g_strjoin(" ", source->path ? source->path : "the recording's kallsyms", fault, NULL);
    return NULL;
}

/* The next source from `*index` on that agrees with the kernel's mapping. */
static const Source *next_source(KernelNames *names, size_t *index)
{
    if (!names->has_listed_sources)
        list_sources(names);
    while (*index < names->source_count) {
        Source *source = &names->sources[(*index)++];
        if (!source->was_read)
            source->kallsyms = read_source(names, source);
        source->was_read = true;
        if (source->kallsyms)
            return source;
    }
    return NULL;
}

/* A module moves when it is loaded again, by whole pages, even where the kernel never does. */
static bool is_loaded_alike(const Source *source, SymbolTable *table, const BinaryKey *key,
                            const char *name)
{
    if (source->is_running_kernel && identity_is_known(&key->identity)) {
        g_autofree char *notes = g_strdup_printf("/sys/module/%s/notes/.note.gnu.build-id", name);
        if (!has_build_id(notes, key))
            return false;
    }
    const uint64_t leeway = source->trust == TRUST_RECORDER ? key->length : PAGE_SIZE;
    return table->entries[0].start - key->start < leeway;
}

static SymbolTable *module_table(KernelNames *names, const BinaryKey *key)
{
    void *known = NULL;
    if (g_hash_table_lookup_extended(names->module_tables, key, NULL, &known))
        return known;
    g_autofree char *name = module_name(key->path);
    SymbolTable *found = NULL;
    size_t index = 0;
    for (const Source *source; !found && (source = next_source(names, &index));) {
        SymbolTable *table = kallsyms_module(source->kallsyms, name);
        if (table && is_loaded_alike(source, table, key, name))
            found = table;
    }
    g_hash_table_insert(names->module_tables, (void *)key, found);
    return found;
}

static Kallsyms *core_kallsyms(KernelNames *names)
{
    size_t index = 0;
    const Source *source = next_source(names, &index);
    return source ? source->kallsyms : NULL;
}

bool kernel_names_cover(KernelNames *names, const BinaryKey *key)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&names->lock);
    if (key->kind == BINARY_MODULE)
        return module_table(names, key);
    return core_kallsyms(names);
}

bool kernel_names_find(KernelNames *names, const BinaryKey *key, uint64_t address, Symbol *symbol)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&names->lock);
    if (key->kind == BINARY_MODULE) {
        SymbolTable *table = module_table(names, key);
        return table && symbols_find(table, address, symbol);
    }
    Kallsyms *kallsyms = core_kallsyms(names);
    return kallsyms && kallsyms_find(kallsyms, address, symbol);
}

const char *kernel_names_path(KernelNames *names)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&names->lock);
    size_t index = 0;
    const Source *source = next_source(names, &index);
    return source ? source->path : NULL;
}

char *kernel_names_problem(KernelNames *names, const BinaryKey *key)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&names->lock);
    const bool is_module = key->kind == BINARY_MODULE;
    const char *cause = names->refusal ? names->refusal : "no kallsyms of that boot is here";
    if (is_module && core_kallsyms(names))
        cause = "kallsyms does not have this module at the recorded address";
    return g_strdup_printf("%s; pass --kallsyms with a copy that root made during that boot, or %s",
                           cause, is_module ? "--symdir with the module's file" : "--vmlinux");
}
