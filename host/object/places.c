#include "host/object/places.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "symfs/symfs.h"

enum {
    STRING_BLOCK_SIZE = 256,
    NANOSECONDS_PER_MICROSECOND = 1000,
};

static bool check_path(const char *option, const char *path, bool is_folder, GError **error)
{
    struct stat status;
    if (!path)
        return true;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return FAIL(error, STATUS_USAGE, "%s %s: %s; check the path", option, path,
                    g_strerror(errno));
    if (S_ISDIR(status.st_mode) != is_folder)
        return FAIL(error, STATUS_USAGE, "%s %s is not a %s; name one", option, path,
                    is_folder ? "folder" : "file");
    return true;
}

static bool check_paths(const SymbolPaths *paths, GError **error)
{
    for (char **symdir = paths->symdirs; symdir && *symdir; symdir++)
        if (!check_path("--symdir", *symdir, true, error))
            return false;
    return check_path("--symfs", paths->symfs, true, error) &&
           check_path("--kallsyms", paths->kallsyms, false, error) &&
           check_path("--vmlinux", paths->vmlinux, false, error);
}

static void copy_inputs(Places *places, const SymbolPaths *paths, const BinaryOrigin *origin)
{
    places->paths = *paths;
    places->origin = *origin;
    places->paths.symdirs = g_strdupv(paths->symdirs);
    if (origin->embedded_kallsyms)
        g_bytes_ref(origin->embedded_kallsyms);
    places->strings = g_string_chunk_new(STRING_BLOCK_SIZE);
    const char **const strings[] = {
        &places->paths.symfs,         &places->paths.kallsyms,   &places->paths.vmlinux,
        &places->origin.recording_id, &places->origin.kernel_id, &places->origin.hostname,
        &places->origin.os_release,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        if (*strings[i])
            *strings[i] = g_string_chunk_insert(places->strings, *strings[i]);
}

static bool is_this_machine(const BinaryOrigin *origin)
{
    struct utsname machine;
    return uname(&machine) == 0 && g_strcmp0(origin->hostname, machine.nodename) == 0 &&
           g_strcmp0(origin->os_release, machine.release) == 0;
}

static FileIndex *index_module_folders(const char *root)
{
    static const char *const folders[] = {
        "lib/modules",        "usr/lib/debug/lib/modules", "system/lib/modules",
        "vendor/lib/modules", "system_dlkm/lib/modules",   "vendor_dlkm/lib/modules",
    };
    g_auto(GStrv) paths = g_new0(char *, G_N_ELEMENTS(folders) + 1);
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        paths[i] = g_build_filename(root, folders[i], NULL);
    return file_index_new(paths);
}

Places *places_new(const SymbolPaths *paths, const BinaryOrigin *origin, GError **error)
{
    if (!check_paths(paths, error))
        return NULL;
    g_autoptr(Places) places = g_new0(Places, 1);
    copy_inputs(places, paths, origin);
    places->root = places->paths.symfs ? places->paths.symfs : "/";
    places->uses_this_machine = places->root[strspn(places->root, "/")] == '\0';
    places->was_recorded_here = places->uses_this_machine && is_this_machine(origin);
    places->symdirs = file_index_new(paths->symdirs);
    places->module_folders = index_module_folders(places->root);
    places->servers = g_new0(DebuginfodServers, 1);
    places->stores = g_new0(char *, 3);
    places->stores[0] = symfs_store_path(paths->symfs);
    places->stores[1] = paths->symfs ? symfs_store_path(NULL) : NULL;
    for (char **store = places->stores; *store; store++)
        if (!symfs_store_check(*store, error))
            return NULL;
    return g_steal_pointer(&places);
}

void places_free(Places *places)
{
    if (!places)
        return;
    file_index_free(places->symdirs);
    file_index_free(places->module_folders);
    g_free(places->servers);
    g_strfreev(places->stores);
    g_strfreev(places->paths.symdirs);
    g_bytes_unref(places->origin.embedded_kallsyms);
    g_string_chunk_free(places->strings);
    g_free(places);
}

IdentityText places_build_id_text(const Identity *identity)
{
    static const uint8_t short_sizes[] = {16, 8}; /* MD5 or UUID; lld's default */
    static const uint8_t zeros[IDENTITY_MAX_SIZE];
    Identity trimmed = *identity;
    for (size_t i = 0; i < G_N_ELEMENTS(short_sizes); i++)
        if (identity->size == IDENTITY_MAX_SIZE &&
            memcmp(identity->bytes + short_sizes[i], zeros, sizeof zeros - short_sizes[i]) == 0)
            trimmed.size = short_sizes[i];
    return identity_text(&trimmed);
}

char *places_build_id_path(const char *folder, const Identity *identity, const char *suffix)
{
    const IdentityText hex = places_build_id_text(identity);
    return g_strdup_printf("%s/.build-id/%.2s/%s%s", folder, hex.text, hex.text + 2, suffix);
}

char *places_perf_cache_path(const Places *places, const Identity *identity, const char *file)
{
    if (!places->uses_this_machine || identity->kind != IDENTITY_BUILD_ID)
        return NULL;
    g_autofree char *cache = g_build_filename(g_get_home_dir(), ".debug", NULL);
    g_autofree char *folder = places_build_id_path(cache, identity, "");
    return g_build_filename(folder, file, NULL);
}

/* A file system that reuses inode numbers tells the uses apart by a generation. */
static bool has_generation(const char *path, uint64_t expected)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    long generation = 0;
    const bool is_known = ioctl(fd, FS_IOC_GETVERSION, &generation) == 0;
    close(fd);
    return !is_known || (uint32_t)generation == (uint32_t)expected;
}

bool places_vouch_for(const Places *places, const BinaryKey *key, const char *path)
{
    if (places->paths.symfs)
        return true;
    /* Devices are not compared: overlayfs and btrfs give stat other numbers than they give perf. */
    struct stat status;
    if (!places->was_recorded_here || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_ino != key->inode)
        return false;
    const int64_t changed_at = (int64_t)status.st_ctim.tv_sec * G_USEC_PER_SEC +
                               status.st_ctim.tv_nsec / NANOSECONDS_PER_MICROSECOND;
    return changed_at <= places->origin.finished_at &&
           (!key->inode_generation || has_generation(path, key->inode_generation));
}
