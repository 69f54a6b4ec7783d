#include "host/object/bundle.h"

#include "host/object/binary_private.h"
#include "symfs/symfs.h"

#define SYMFS_FOLDER "symfs"
#define STORE_FOLDER SYMFS_FOLDER "/.devprof"
#define DEBUG_FOLDER "debug"
#define KALLSYMS_FILE "kallsyms"
#define VMLINUX_FILE "vmlinux"

typedef struct {
    BinarySet *set;
    const GPtrArray *all;
    GTree *files;
    GHashTable *debug_paths; /* on this machine */
    GError *error;
} Bundle;

static void add_bytes(Bundle *bundle, const char *name, GBytes *bytes)
{
    g_tree_insert(bundle->files, g_strdup(name), g_bytes_ref(bytes));
}

/* The file as it is stored, which an Image's bytes are not: they may be unpacked or relocated. */
static void add_file(Bundle *bundle, const char *name, const char *path)
{
    if (!name || !path || bundle->error)
        return;
    g_autoptr(GBytes) bytes = NULL;
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(path, FALSE, NULL);
    char *content = NULL;
    gsize size = 0;
    if (mapped && g_mapped_file_get_length(mapped))
        bytes = g_mapped_file_get_bytes(mapped);
    else if (g_file_get_contents(path, &content, &size, &bundle->error)) /* as in /proc */
        bytes = g_bytes_new_take(content, size);
    if (bytes)
        add_bytes(bundle, name, bytes);
}

static void add_debug_file(Bundle *bundle, const Image *image, const Image *code)
{
    if (!image || !image->path || (code && g_strcmp0(image->path, code->path) == 0) ||
        !g_hash_table_add(bundle->debug_paths, g_strdup(image->path)))
        return;
    /* Without a build id, it is found by its name. */
    g_autofree char *base = g_path_get_basename(image->path);
    g_autofree char *name =
        g_strdup_printf(DEBUG_FOLDER "/%u/%s", g_hash_table_size(bundle->debug_paths), base);
    add_file(bundle, name, image->path);
}

/* A path alone would give this file's names to another one that was mapped under it. */
static bool is_only_one_at_path(const Bundle *bundle, Binary *binary)
{
    for (guint i = 0; i < bundle->all->len; i++) {
        Binary *other = bundle->all->pdata[i];
        const BinaryKey *key = binary_key(other);
        if (key->identity.kind == IDENTITY_NONE &&
            g_str_equal(key->path, binary_key(binary)->path) &&
            g_strcmp0(binary_local_path(other), binary_local_path(binary)) != 0)
            return false;
    }
    return true;
}

static bool is_named_vmlinux(const Bundle *bundle, const BinaryKey *key)
{
    return key->kind == BINARY_KERNEL && bundle->set->places->paths.vmlinux;
}

/* Where the search will look for the file that holds `code`; or NULL. For g_free. */
static char *code_name(const Bundle *bundle, Binary *binary, const Image *code)
{
    const BinaryKey *key = binary_key(binary);
    if (is_named_vmlinux(bundle, key))
        return g_strdup(VMLINUX_FILE);
    /* simpleperf names a library in an APK "base.apk!/lib/...", with the library's identity. */
    const char *member = strstr(key->path, "!/");
    const bool is_in_apk =
        member && code->path && !strstr(code->path, "!/") && g_str_has_suffix(code->path, ".apk");
    if (identity_is_known(&key->identity) && !is_in_apk)
        return symfs_binary_path(STORE_FOLDER, &key->identity);
    if ((key->path[0] != '/' && key->kind != BINARY_VDSO) || !is_only_one_at_path(bundle, binary))
        return NULL;
    g_autofree char *path = is_in_apk ? g_strndup(key->path, member - key->path) : NULL;
    return symfs_path_below(SYMFS_FOLDER, path ? path : key->path);
}

/* False if it has a file that cannot be added. */
static bool add_images(Bundle *bundle, Binary *binary)
{
    BinaryFiles *files = binary_lock_files(binary);
    const Image *code = files_code(files);
    const Image *extras[] = {files_with_symbols(files), files_with_debug_frame(files),
                             files_with_lines(files), files_shared_dwarf(files)};
    binary_unlock_files(binary);
    const Image *first = code || !is_named_vmlinux(bundle, binary_key(binary)) ? code : extras[0];
    g_autofree char *name = first ? code_name(bundle, binary, first) : NULL;
    if (first && !name)
        return false;
    if (first && first->path)
        add_file(bundle, name, first->path);
    else if (first)
        add_bytes(bundle, name, first->bytes);
    for (size_t i = 0; i < G_N_ELEMENTS(extras); i++)
        add_debug_file(bundle, extras[i], first);
    return true;
}

static void add_jit_files(Bundle *bundle, const BinaryKey *key)
{
    const Places *places = bundle->set->places;
    const char *const device_paths[] = {
        [SYMFS_PERF_MAP] = key->path,
        [SYMFS_JITDUMP] = binary_set_jitdump_path(bundle->set, key->pid),
    };
    for (SymfsJitKind kind = 0; kind < G_N_ELEMENTS(device_paths); kind++) {
        g_autofree char *path = jit_find_file(places, key->pid, kind, device_paths[kind]);
        if (!path)
            continue;
        g_autofree char *name =
            places->origin.recording_id
                ? symfs_jit_path(STORE_FOLDER, places->origin.recording_id, key->pid, kind)
                : symfs_path_below(SYMFS_FOLDER, device_paths[kind]);
        add_file(bundle, name, path);
    }
}

/* Whether kallsyms names it, and the user named no place that could have its file. */
static bool add_kallsyms(Bundle *bundle, const BinaryKey *key)
{
    const Places *places = bundle->set->places;
    if (!kernel_names_cover(bundle->set->kernel, key))
        return false;
    g_autofree char *name =
        places->origin.kernel_id
            ? symfs_kernel_path(STORE_FOLDER, places->origin.kernel_id, KALLSYMS_FILE)
            : g_strdup(KALLSYMS_FILE);
    if (!g_tree_lookup(bundle->files, name))
        add_file(bundle, name, kernel_names_path(bundle->set->kernel));
    return !places->paths.symdirs && !places->paths.vmlinux;
}

static bool add_binary(Bundle *bundle, Binary *binary)
{
    const BinaryKey *key = binary_key(binary);
    if (key->kind == BINARY_JIT)
        add_jit_files(bundle, key);
    const bool is_kernel = key->kind == BINARY_KERNEL || key->kind == BINARY_MODULE;
    return key->kind == BINARY_JIT || key->kind == BINARY_OPAQUE ||
           (is_kernel && add_kallsyms(bundle, key)) || add_images(bundle, binary);
}

static int compare_names(const void *a, const void *b, void *unused)
{
    (void)unused;
    return strcmp(a, b);
}

GTree *bundle_gather(BinarySet *set, const GPtrArray *wanted, const GPtrArray *all,
                     GPtrArray *left_out, GError **error)
{
    g_autoptr(GTree) files =
        g_tree_new_full(compare_names, NULL, g_free, (GDestroyNotify)g_bytes_unref);
    g_autoptr(GHashTable) debug_paths =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Bundle bundle = {set, all, files, debug_paths, NULL};
    for (guint i = 0; i < wanted->len; i++)
        if (!add_binary(&bundle, wanted->pdata[i]))
            g_ptr_array_add(left_out, wanted->pdata[i]);
    if (!bundle.error)
        return g_steal_pointer(&files);
    g_propagate_error(error, bundle.error);
    return NULL;
}

/* NULL if the bundle lacks it. For g_free. */
static char *find_member(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS) ? g_steal_pointer(&path) : NULL;
}

BinarySet *bundle_open(const char *folder, const SymbolPaths *paths, const BinaryOrigin *origin,
                       GError **error)
{
    if (paths->symfs) {
        error_set(error, STATUS_USAGE,
                  "an archive brings its own symfs; add other files to it with --symdir");
        return NULL;
    }
    g_autofree char *symfs = find_member(folder, SYMFS_FOLDER);
    g_autofree char *debug = find_member(folder, DEBUG_FOLDER);
    g_autofree char *kallsyms = find_member(folder, KALLSYMS_FILE);
    g_autofree char *vmlinux = find_member(folder, VMLINUX_FILE);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (paths->symdirs)
        g_strv_builder_addv(builder, (const char **)paths->symdirs);
    if (debug)
        g_strv_builder_add(builder, debug);
    g_auto(GStrv) symdirs = g_strv_builder_end(builder);
    const SymbolPaths joined = {symfs, *symdirs ? symdirs : NULL,
                                paths->kallsyms ? paths->kallsyms : kallsyms,
                                paths->vmlinux ? paths->vmlinux : vmlinux};
    return binary_set_new(&joined, origin, error);
}
