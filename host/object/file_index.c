#include "host/object/file_index.h"

#include <elf.h>
#include <fcntl.h>
#include <fts.h>
#include <unistd.h>

#include "host/object/module.h"

struct FileIndex {
    GMutex lock;
    char **folders;
    GPtrArray *files;
    GHashTable *by_name;     /* of GPtrArrays of `files` */
    GHashTable *by_identity; /* the same; the keys are identity_key's */
};

FileIndex *file_index_new(char **folders)
{
    FileIndex *index = g_new0(FileIndex, 1);
    g_mutex_init(&index->lock);
    index->folders = g_strdupv(folders);
    return index;
}

void file_index_free(FileIndex *index)
{
    if (!index)
        return;
    g_clear_pointer(&index->by_name, g_hash_table_unref);
    g_clear_pointer(&index->by_identity, g_hash_table_unref);
    g_clear_pointer(&index->files, g_ptr_array_unref);
    g_strfreev(index->folders);
    g_mutex_clear(&index->lock);
    g_free(index);
}

static GHashTable *lists_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                 (GDestroyNotify)g_ptr_array_unref);
}

static void lists_add(GHashTable *lists, const char *key, char *path)
{
    GPtrArray *list = g_hash_table_lookup(lists, key);
    if (!list) {
        list = g_ptr_array_new();
        g_hash_table_insert(lists, g_strdup(key), list);
    }
    g_ptr_array_add(list, path);
}

static void lists_copy(GHashTable *lists, const char *key, GPtrArray *paths)
{
    const GPtrArray *list = g_hash_table_lookup(lists, key);
    for (guint i = 0; list && i < list->len; i++)
        g_ptr_array_add(paths, g_strdup(list->pdata[i]));
}

static char *name_key(const char *name)
{
    if (!module_is_file_name(name))
        return g_strdup(name);
    g_autofree char *module = module_name(name);
    return g_strconcat(module, ".ko", NULL);
}

static IdentityText identity_key(Identity identity)
{
    identity.size = IDENTITY_MAX_SIZE;
    return identity_text(&identity);
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Links to files count. Links to folders are not followed: those of a sysroot lead anywhere. */
static void walk(FileIndex *index)
{
    index->files = g_ptr_array_new_with_free_func(g_free);
    index->by_name = lists_new();
    if (!index->folders || !index->folders[0])
        return;
    FTS *tree = fts_open(index->folders, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_names);
    if (!tree)
        return;
    for (const FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info != FTS_F &&
            !(entry->fts_info == FTS_SL && g_file_test(entry->fts_path, G_FILE_TEST_IS_REGULAR)))
            continue;
        char *path = g_strdup(entry->fts_path);
        g_ptr_array_add(index->files, path);
        g_autofree char *key = name_key(entry->fts_name);
        lists_add(index->by_name, key, path);
    }
    fts_close(tree);
}

/* Only what can be mapped is identified: hashing a build tree's other files would take long. */
static Identity identify(const char *path)
{
    Identity identity = {0};
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return identity;
    Elf32_Ehdr header;
    const bool is_elf = read(fd, &header, sizeof header) == sizeof header &&
                        memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    if (is_elf ? header.e_type == ET_EXEC || header.e_type == ET_DYN ||
                     (header.e_type == ET_REL && !g_str_has_suffix(path, ".o"))
               : g_str_has_suffix(path, ".apk"))
        identity = identity_of_file(fd);
    close(fd);
    return identity;
}

void file_index_find_identity(FileIndex *index, const Identity *identity, GPtrArray *paths)
{
    g_mutex_lock(&index->lock);
    if (!index->files)
        walk(index);
    if (!index->by_identity) {
        index->by_identity = lists_new();
        for (guint i = 0; i < index->files->len; i++) {
            const Identity found = identify(index->files->pdata[i]);
            if (identity_is_known(&found))
                lists_add(index->by_identity, identity_key(found).text, index->files->pdata[i]);
        }
    }
    lists_copy(index->by_identity, identity_key(*identity).text, paths);
    g_mutex_unlock(&index->lock);
}

void file_index_find_name(FileIndex *index, const char *name, GPtrArray *paths)
{
    g_autofree char *key = name_key(name);
    g_mutex_lock(&index->lock);
    if (!index->files)
        walk(index);
    lists_copy(index->by_name, key, paths);
    g_mutex_unlock(&index->lock);
}
