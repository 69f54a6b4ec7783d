#include <inttypes.h>

#include "host/object/binary_private.h"
#include "host/object/module.h"

BinarySet *binary_set_new(const SymbolPaths *paths, const BinaryOrigin *origin, GError **error)
{
    Places *places = places_new(paths, origin, error);
    if (!places)
        return NULL;
    BinarySet *set = g_new0(BinarySet, 1);
    set->places = places;
    set->kernel = kernel_names_new(places);
    g_mutex_init(&set->lock);
    set->binaries =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)binary_free);
    set->apks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)apk_free);
    set->jitdumps = g_hash_table_new(NULL, NULL);
    return set;
}

void binary_set_free(BinarySet *set)
{
    if (!set)
        return;
    g_hash_table_unref(set->jitdumps);
    g_hash_table_unref(set->binaries);
    g_hash_table_unref(set->apks);
    kernel_names_free(set->kernel);
    places_free(set->places);
    g_mutex_clear(&set->lock);
    g_free(set);
}

/* Equal for mappings of the same code. For g_free. */
static char *distinguish(const BinaryKey *key)
{
    if (key->kind == BINARY_MODULE) {
        g_autofree char *name = module_name(key->path);
        return g_strdup_printf("module %" PRIx64 " %s", key->start, name);
    }
    if (key->kind == BINARY_JIT)
        return g_strdup_printf("jit %" PRIu32 " %s", key->pid, key->path);
    const bool is_known = identity_is_known(&key->identity);
    /* Without identities, only its place tells the vdso of a 32-bit process from the other. */
    const bool is_narrow = key->kind == BINARY_VDSO && !is_known && key->start <= UINT32_MAX;
    return g_strdup_printf("%d %d %d %s %" PRIx64 " %s", key->kind, key->identity.kind, is_narrow,
                           places_build_id_text(&key->identity).text, is_known ? 0 : key->inode,
                           key->path);
}

static bool is_apk(const BinaryKey *key)
{
    return key->kind == BINARY_FILE &&
           (g_str_has_suffix(key->path, ".apk") || g_str_has_suffix(key->path, ".apk (deleted)"));
}

static const Apk *find_apk(BinarySet *set, const BinaryKey *key, const char *distinction)
{
    void *apk = NULL;
    if (g_hash_table_lookup_extended(set->apks, distinction, NULL, &apk))
        return apk;
    Search search = {.places = set->places, .key = key, .identity = key->identity};
    apk = search_apk(&search);
    g_free(search.refusal);
    g_hash_table_insert(set->apks, g_strdup(distinction), apk);
    return apk;
}

/* A runtime announces its jitdump by mapping it. */
static void note_jitdump(BinarySet *set, const char *path)
{
    const char *name = g_strrstr(path, "/jit-");
    char *end = NULL;
    const uint64_t pid = name ? g_ascii_strtoull(name + strlen("/jit-"), &end, 10) : 0;
    if (pid && pid <= UINT32_MAX && strcmp(end, ".dump") == 0)
        g_hash_table_insert(set->jitdumps, GUINT_TO_POINTER(pid), (void *)path);
}

Binary *binary_set_get(BinarySet *set, const BinaryKey *key)
{
    g_autofree char *distinction = distinguish(key);
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&set->lock);
    const Apk *apk = is_apk(key) ? find_apk(set, key, distinction) : NULL;
    const ApkMember *member = apk ? apk_member_at(apk, key->pgoff) : NULL;
    if (member) {
        g_autofree char *archive = distinction;
        distinction = g_strdup_printf("member %" PRIx64 " %s", member->offset, archive);
    }
    Binary *binary = g_hash_table_lookup(set->binaries, distinction);
    if (binary)
        return binary;
    binary = binary_new(set, key, member ? apk : NULL, member);
    g_hash_table_insert(set->binaries, g_steal_pointer(&distinction), binary);
    if (key->kind == BINARY_KERNEL)
        kernel_names_set_mapping(set->kernel, binary_key(binary));
    note_jitdump(set, binary_key(binary)->path);
    return binary;
}

const char *binary_set_jitdump_path(BinarySet *set, uint32_t pid)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&set->lock);
    return g_hash_table_lookup(set->jitdumps, GUINT_TO_POINTER(pid));
}
