#include "symfs/symfs.h"

#include <stdlib.h>

/* Names come from devices and recordings: each must stay one component, and differ from the rest.
 */
static char *component(const char *name)
{
    enum {
        MAX_LENGTH = 96
    };
    g_autofree char *escaped = g_uri_escape_string(name, "@:", FALSE);
    if (strlen(escaped) <= MAX_LENGTH && escaped[0] && escaped[0] != '.')
        return g_steal_pointer(&escaped);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    return g_strdup_printf("+%.*s+%.16s", MAX_LENGTH, escaped, digest);
}

char *symfs_cache_path(void)
{
    const char *chosen = g_getenv("DEVPROF_CACHE");
    return chosen && *chosen ? g_strdup(chosen)
                             : g_build_filename(g_get_user_cache_dir(), "devprof", NULL);
}

char *symfs_store_path(const char *symfs)
{
    if (symfs)
        return g_build_filename(symfs, ".devprof", NULL);
    g_autofree char *cache = symfs_cache_path();
    return g_build_filename(cache, "store", NULL);
}

char *symfs_views_path(void)
{
    g_autofree char *cache = symfs_cache_path();
    return g_build_filename(cache, "devices", NULL);
}

char *symfs_device_view_path(const char *device)
{
    g_autofree char *views = symfs_views_path();
    g_autofree char *name = component(device);
    return g_build_filename(views, name, NULL);
}

bool symfs_store_check(const char *store, GError **error)
{
    g_autofree char *path = g_build_filename(store, "version", NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return true;
    const long version = strtol(text, NULL, 10);
    if (version <= SYMFS_FORMAT_VERSION)
        return true;
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                "%s has format %ld, and this devprof reads up to %d; upgrade devprof, or use "
                "another folder",
                store, version, SYMFS_FORMAT_VERSION);
    return false;
}

char *symfs_binary_path(const char *store, const Identity *identity)
{
    /* Some recorders pad a 16-byte or 8-byte build id to 20 bytes; both forms name one file. */
    Identity trimmed = *identity;
    while (trimmed.kind == IDENTITY_BUILD_ID && trimmed.size > 4 &&
           !trimmed.bytes[trimmed.size - 1])
        trimmed.size--;
    return g_build_filename(store, "binaries", identity_text(&trimmed).text, NULL);
}

char *symfs_kernel_path(const char *store, const char *kernel, const char *file)
{
    g_autofree char *name = component(kernel);
    return g_build_filename(store, "kernels", name, file, NULL);
}

char *symfs_jit_path(const char *store, const char *recording, uint32_t pid, SymfsJitKind kind)
{
    g_autofree char *name = component(recording);
    g_autofree char *file =
        g_strdup_printf(kind == SYMFS_JITDUMP ? "jit-%u.dump" : "perf-%u.map", pid);
    return g_build_filename(store, "jit", name, file, NULL);
}

char *symfs_path_below(const char *root, const char *device_path)
{
    g_auto(GStrv) parts = g_strsplit(device_path, "/", -1);
    if (g_strv_contains((const char *const *)parts, ".."))
        return NULL;
    return g_build_filename(root, device_path, NULL);
}
