#include "host/object/search.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "host/object/module.h"
#include "symfs/symfs.h"

#define DEBUG_FOLDER "usr/lib/debug"
#define DELETED_SUFFIX " (deleted)"
#define MEMBER_SEPARATOR "!/"

typedef bool ImageTest(const Image *image);

static void add_path(GPtrArray *paths, char *path)
{
    if (path)
        g_ptr_array_add(paths, path);
}

/* The key's path as the device spells it, or NULL if it names no file. For g_free. */
static char *device_path(const BinaryKey *key)
{
    if (key->path[0] != '/')
        return NULL;
    const size_t suffix = g_str_has_suffix(key->path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0;
    return g_strndup(key->path, strlen(key->path) - suffix);
}

static void add_below_root(const Search *search, GPtrArray *paths, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

static void add_below_root(const Search *search, GPtrArray *paths, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *path = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    add_path(paths, symfs_path_below(search->places->root, path));
}

static void add_by_identity(const Search *search, GPtrArray *paths)
{
    file_index_find_identity(search->places->symdirs, &search->identity, paths);
    for (char **store = search->places->stores; *store; store++)
        add_path(paths, symfs_binary_path(*store, &search->identity));
}

static void add_kernel_paths(const Search *search, GPtrArray *paths)
{
    const char *release = search->places->origin.os_release;
    add_below_root(search, paths, "vmlinux");
    if (!release)
        return;
    add_below_root(search, paths, "boot/vmlinux-%s", release);
    add_below_root(search, paths, DEBUG_FOLDER "/boot/vmlinux-%s", release);
    add_below_root(search, paths, DEBUG_FOLDER "/lib/modules/%s/vmlinux", release);
    add_below_root(search, paths, "lib/modules/%s/build/vmlinux", release);
}

static void add_by_name(const Search *search, GPtrArray *paths)
{
    const Places *places = search->places;
    g_autofree char *path = device_path(search->key);
    if (path)
        add_below_root(search, paths, "%s", path);
    if (search->key->kind == BINARY_KERNEL) {
        add_kernel_paths(search, paths);
    } else if (search->key->kind == BINARY_MODULE) {
        g_autofree char *module = module_name(search->key->path);
        g_autofree char *name = g_strconcat(module, ".ko", NULL);
        file_index_find_name(places->symdirs, name, paths);
        file_index_find_name(places->module_folders, name, paths);
    } else if (path) {
        /* One of these can only be a stale build, which is worth telling. */
        file_index_find_name(places->symdirs, strrchr(path, '/') + 1, paths);
    }
}

static void add_debug_paths(const Search *search, GPtrArray *paths)
{
    g_autofree char *path = device_path(search->key);
    if (search->identity.kind == IDENTITY_BUILD_ID) {
        g_autofree char *folder = g_build_filename(search->places->root, DEBUG_FOLDER, NULL);
        add_path(paths, places_build_id_path(folder, &search->identity, ".debug"));
    }
    if (path) {
        add_below_root(search, paths, DEBUG_FOLDER "%s.debug", path);
        add_below_root(search, paths, DEBUG_FOLDER "%s", path);
    }
}

static GPtrArray *list_candidates(const Search *search)
{
    const Places *places = search->places;
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    add_by_identity(search, paths);
    add_by_name(search, paths);
    add_debug_paths(search, paths);
    add_path(paths, places_perf_cache_path(places, &search->identity,
                                           search->key->kind == BINARY_VDSO ? "vdso" : "elf"));
    return paths;
}

static char *describe(const Identity *identity)
{
    const bool is_build_id = identity->kind == IDENTITY_BUILD_ID;
    return g_strconcat(is_build_id ? "build id " : "no build id and content ",
                       places_build_id_text(identity).text, NULL);
}

static bool accept(Search *search, const char *path, const Identity *found)
{
    if (identity_equal(&search->identity, found))
        return true;
    if (!search->refusal) {
        g_autofree char *has = describe(found);
        g_autofree char *needs = describe(&search->identity);
        search->refusal = g_strdup_printf("%s has %s, but what ran has %s", path, has, needs);
    }
    return false;
}

/* simpleperf names a library in an APK "base.apk!/lib/...", and gives the library's build id. */
static Image *open_candidate(const char *path)
{
    const char *separator = strstr(path, MEMBER_SEPARATOR);
    Image *image = image_open(path);
    if (image || !separator)
        return image;
    g_autofree char *archive = g_strndup(path, (gsize)(separator - path));
    g_autoptr(Apk) apk = apk_open(archive);
    const ApkMember *member =
        apk ? apk_member_named(apk, separator + strlen(MEMBER_SEPARATOR)) : NULL;
    return member ? apk_open_member(apk, member) : NULL;
}

static Image *try_path(Search *search, const char *path, ImageTest *is_useful)
{
    g_autoptr(Image) image = path ? open_candidate(path) : NULL;
    if (!image || !is_useful(image) || !accept(search, path, &image->identity))
        return NULL;
    return g_steal_pointer(&image);
}

/* `tried` may be NULL. To open its file again could mean hashing all of it. */
static Image *try_candidates(Search *search, const Image *tried, ImageTest *is_useful)
{
    g_autoptr(GPtrArray) paths = list_candidates(search);
    Image *image = NULL;
    for (guint i = 0; i < paths->len && !image; i++)
        if (!tried || g_strcmp0(tried->path, paths->pdata[i]) != 0)
            image = try_path(search, paths->pdata[i], is_useful);
    return image;
}

static Image *try_server(Search *search, DebuginfodKind kind, ImageTest *is_useful)
{
    g_autofree char *path = debuginfod_fetch(search->places->servers, &search->identity, kind);
    return try_path(search, path, is_useful);
}

/* The one path that may stand for a key without an identity, or NULL. For g_free. A symfs may hold
 * the vdso of 64-bit processes as "[vdso]". */
static char *vouched_path(Search *search)
{
    const BinaryKey *key = search->key;
    const bool has_path =
        key->path[0] == '/' ||
        (key->kind == BINARY_VDSO && key->start > UINT32_MAX && search->places->paths.symfs);
    if (key->identity.kind != IDENTITY_NONE || !has_path)
        return NULL;
    g_autofree char *path = symfs_path_below(search->places->root, key->path);
    if (!path || places_vouch_for(search->places, key, path))
        return g_steal_pointer(&path);
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !search->refusal)
        search->refusal = g_strdup_printf(
            "the recording has no build id for it, and %s here may not be the file that ran", path);
    return NULL;
}

static Image *try_own_vdso(const Search *search)
{
    if (search->key->kind != BINARY_VDSO || !search->places->uses_this_machine)
        return NULL;
    g_autoptr(Image) image = image_of_own_vdso();
    /* A 32-bit process has another vdso. */
    const bool is_same = search->identity.kind == IDENTITY_NONE
                             ? search->places->was_recorded_here && search->key->start > UINT32_MAX
                             : image && identity_equal(&search->identity, &image->identity);
    return is_same ? g_steal_pointer(&image) : NULL;
}

static Image *try_vmlinux(Search *search, ImageTest *is_useful)
{
    const char *path = search->places->paths.vmlinux;
    g_autoptr(Image) image = image_open(path);
    if (!image && !search->refusal)
        search->refusal = g_strdup_printf("%s is not an ELF file, as a vmlinux is", path);
    if (!image || !is_useful(image) ||
        (identity_is_known(&search->identity) && !accept(search, path, &image->identity)))
        return NULL;
    return g_steal_pointer(&image);
}

static bool wants_vmlinux(const Search *search)
{
    return search->key->kind == BINARY_KERNEL && search->places->paths.vmlinux;
}

Image *search_code(Search *search)
{
    if (wants_vmlinux(search))
        return try_vmlinux(search, image_has_code);
    Image *image = try_own_vdso(search);
    if (image)
        return image;
    if (!identity_is_known(&search->identity)) {
        g_autofree char *path = vouched_path(search);
        return path ? open_candidate(path) : NULL;
    }
    image = try_candidates(search, NULL, image_has_code);
    return image ? image : try_server(search, DEBUGINFOD_EXECUTABLE, image_has_code);
}

static bool has_checksum(const Image *image, uint32_t checksum)
{
    gsize size = 0;
    const uint8_t *data = g_bytes_get_data(image->bytes, &size);
    return crc32_z(0, data, size) == checksum;
}

/* .gnu_debuglink gives a file name and a CRC, which is all that ties a debug file to code without
 * a build id. */
static Image *try_debuglink(Search *search, const Image *code, ImageTest *is_useful)
{
    GElf_Word checksum = 0;
    const char *name = dwelf_elf_gnu_debuglink(code->elf, &checksum);
    if (!name)
        return NULL;
    g_autofree char *folder = g_path_get_dirname(search->key->path);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    file_index_find_name(search->places->symdirs, name, paths);
    add_below_root(search, paths, "%s/%s", folder, name);
    add_below_root(search, paths, "%s/.debug/%s", folder, name);
    add_below_root(search, paths, DEBUG_FOLDER "%s/%s", folder, name);
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(Image) image = image_open(paths->pdata[i]);
        if (image && is_useful(image) &&
            (search->identity.kind == IDENTITY_BUILD_ID
                 ? accept(search, image->path, &image->identity)
                 : has_checksum(image, checksum)))
            return g_steal_pointer(&image);
    }
    return NULL;
}

Image *search_debug_file(Search *search, const Image *code, ImageTest *is_useful)
{
    if (wants_vmlinux(search))
        return try_vmlinux(search, is_useful);
    if (!identity_is_known(&search->identity))
        return NULL;
    Image *image = try_candidates(search, code, is_useful);
    if (!image && code)
        image = try_debuglink(search, code, is_useful);
    return image ? image : try_server(search, DEBUGINFOD_DEBUG_FILE, is_useful);
}

Apk *search_apk(Search *search)
{
    if (!identity_is_known(&search->identity)) {
        g_autofree char *path = vouched_path(search);
        return path ? apk_open(path) : NULL;
    }
    g_autoptr(GPtrArray) paths = list_candidates(search);
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(Apk) apk = apk_open(paths->pdata[i]);
        if (apk && accept(search, apk->path, &apk->identity))
            return g_steal_pointer(&apk);
    }
    return NULL;
}
