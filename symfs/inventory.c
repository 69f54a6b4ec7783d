#include "symfs/inventory.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symfs/checksum.h"
#include "symfs/writer.h"

typedef struct {
    char *path;
    struct stat status;
} FoundFile;

static void found_file_clear(void *file)
{
    g_free(((FoundFile *)file)->path);
}

/* The regular files at or below `root`, as FoundFile. */
static GArray *find_files(const char *root)
{
    GArray *files = g_array_new(FALSE, FALSE, sizeof(FoundFile));
    g_array_set_clear_func(files, found_file_clear);
    FTS *walk =
        fts_open((char *[]){(char *)root, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        return files;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F)
            g_array_append_vals(files, &(FoundFile){g_strdup(entry->fts_path), *entry->fts_statp},
                                1);
    fts_close(walk);
    return files;
}

static time_t last_use(const struct stat *status)
{
    return MAX(status->st_atime, status->st_mtime);
}

static void item_free(void *data)
{
    CacheItem *item = data;
    g_free(item->name);
    g_ptr_array_unref(item->files);
    g_ptr_array_unref(item->links);
    g_free(item);
}

/* `owners` gets the item under the inode of each of its files. */
static void add_item(Inventory *inventory, char *name, GHashTable *owners)
{
    CacheItem *item = g_new(CacheItem, 1);
    *item = (CacheItem){.name = name,
                        .files = g_ptr_array_new_with_free_func(g_free),
                        .links = g_ptr_array_new_with_free_func(g_free)};
    g_autofree char *path = g_build_filename(inventory->store, name, NULL);
    g_autoptr(GArray) files = find_files(path);
    for (guint i = 0; i < files->len; i++) {
        FoundFile *file = &g_array_index(files, FoundFile, i);
        if (g_str_has_suffix(file->path, SYMFS_PARTIAL_SUFFIX))
            continue;
        item->size += (uint64_t)file->status.st_size;
        item->used_at = MAX(item->used_at, last_use(&file->status));
        g_hash_table_insert(owners, GSIZE_TO_POINTER(file->status.st_ino), item);
        g_ptr_array_add(item->files, g_steal_pointer(&file->path));
    }
    inventory->size += item->size;
    if (item->files->len)
        g_ptr_array_add(inventory->items, item);
    else
        item_free(item);
}

static int compare_uses(const void *a, const void *b)
{
    const CacheItem *first = *(CacheItem *const *)a;
    const CacheItem *second = *(CacheItem *const *)b;
    return first->used_at != second->used_at ? (first->used_at > second->used_at ? 1 : -1)
                                             : strcmp(first->name, second->name);
}

Inventory *inventory_take(GError **error)
{
    static const char *const kinds[] = {"binaries", "kernels", "jit"};
    g_autofree char *store = symfs_store_path(NULL);
    if (!symfs_store_check(store, error))
        return NULL;
    Inventory *inventory = g_new(Inventory, 1);
    *inventory = (Inventory){.store = g_strdup(store),
                             .views = symfs_views_path(),
                             .items = g_ptr_array_new_with_free_func(item_free),
                             .notes = usage_read_notes(store)};
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++) {
        g_autofree char *folder = g_build_filename(store, kinds[kind], NULL);
        g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
        for (const char *name; listing && (name = g_dir_read_name(listing));)
            add_item(inventory, g_build_filename(kinds[kind], name, NULL), owners);
    }
    g_ptr_array_sort(inventory->items, compare_uses);
    g_autoptr(GArray) links = find_files(inventory->views);
    for (guint i = 0; i < links->len; i++) {
        FoundFile *link = &g_array_index(links, FoundFile, i);
        CacheItem *item = g_hash_table_lookup(owners, GSIZE_TO_POINTER(link->status.st_ino));
        if (item)
            g_ptr_array_add(item->links, g_steal_pointer(&link->path));
    }
    return inventory;
}

void inventory_free(Inventory *inventory)
{
    g_ptr_array_unref(inventory->items);
    g_ptr_array_unref(inventory->notes);
    g_free(inventory->store);
    g_free(inventory->views);
    g_free(inventory);
}

static bool remove_files(const GPtrArray *paths, GError **error)
{
    for (guint i = 0; i < paths->len; i++) {
        if (unlink(paths->pdata[i]) != 0 && errno != ENOENT) {
            g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                        "cannot remove %s: %s; run this as the cache's owner",
                        (const char *)paths->pdata[i], g_strerror(errno));
            return false;
        }
    }
    return true;
}

static bool drop(Inventory *inventory, CacheItem *item, GError **error)
{
    if (!inventory->is_dry_run &&
        !(remove_files(item->files, error) && remove_files(item->links, error)))
        return false;
    item->is_dropped = true;
    inventory->size -= item->size;
    return true;
}

static bool is_damaged(const Inventory *inventory, const char *path)
{
    /* Checking a file is not using it, but only its owner may say so. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOATIME);
    if (fd < 0)
        fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const Identity identity = identity_of_file(fd);
    const bool holds = checksum_holds(fd);
    close(fd);
    g_autofree char *rightful = symfs_binary_path(inventory->store, &identity);
    g_autofree char *binaries = g_path_get_dirname(rightful);
    return !holds || (g_str_has_prefix(path, binaries) && !g_str_equal(path, rightful));
}

bool inventory_drop_damaged(Inventory *inventory, GError **error)
{
    for (guint i = 0; i < inventory->items->len; i++) {
        CacheItem *item = inventory->items->pdata[i];
        for (guint k = 0; k < item->files->len && !item->is_dropped; k++)
            if (is_damaged(inventory, item->files->pdata[k]) && !drop(inventory, item, error))
                return false;
    }
    return true;
}

/* A job looks for a binary and marks it under the writer's lock, so it cannot come between our look
 * and the removal. */
static bool drop_unless_needed(Inventory *inventory, CacheItem *item, GError **error)
{
    g_autoptr(GPtrArray) locks = g_ptr_array_new_with_free_func((GDestroyNotify)symfs_file_free);
    for (guint i = 0; i < item->files->len; i++) {
        const char *path = item->files->pdata[i];
        if (!inventory->is_dry_run) {
            bool is_busy;
            SymfsFile *lock = symfs_file_try(path, &is_busy);
            if (is_busy)
                return true;
            if (lock) /* a full disk must not stop us */
                g_ptr_array_add(locks, lock);
        }
        struct stat status;
        if (stat(path, &status) == 0 && usage_has_job_since(inventory->store, last_use(&status)))
            return true;
    }
    return drop(inventory, item, error);
}

static void clear_leftovers(const Inventory *inventory)
{
    g_autoptr(GArray) stored = find_files(inventory->store);
    for (guint i = 0; i < stored->len; i++) {
        char *path = g_array_index(stored, FoundFile, i).path;
        if (!g_str_has_suffix(path, SYMFS_PARTIAL_SUFFIX))
            continue;
        path[strlen(path) - strlen(SYMFS_PARTIAL_SUFFIX)] = '\0';
        bool is_busy;
        g_autoptr(SymfsFile) taken_over = symfs_file_try(path, &is_busy);
    }
    /* A view may still show a stripped file that the store has replaced with its larger twin. */
    g_autoptr(GArray) shown = find_files(inventory->views);
    g_autoptr(GHashTable) inodes = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < stored->len; i++)
        g_hash_table_add(inodes,
                         GSIZE_TO_POINTER(g_array_index(stored, FoundFile, i).status.st_ino));
    for (guint i = 0; i < shown->len; i++) {
        const FoundFile *link = &g_array_index(shown, FoundFile, i);
        if (!g_hash_table_contains(inodes, GSIZE_TO_POINTER(link->status.st_ino)) &&
            !usage_has_job_since(inventory->store, last_use(&link->status)))
            unlink(link->path);
    }
    for (guint i = 0; i < inventory->notes->len; i++) {
        const UsageNote *note = inventory->notes->pdata[i];
        if (!note->recording)
            unlink(note->note_path);
    }
}

bool inventory_trim(Inventory *inventory, uint64_t max_size, GError **error)
{
    if (!inventory->is_dry_run)
        clear_leftovers(inventory);
    for (guint i = 0; i < inventory->items->len && inventory->size > max_size; i++) {
        CacheItem *item = inventory->items->pdata[i];
        if (!drop_unless_needed(inventory, item, error))
            return false;
        g_autofree char *folder = g_build_filename(inventory->store, item->name, NULL);
        if (item->is_dropped && !inventory->is_dry_run)
            rmdir(folder);
    }
    return true;
}

GPtrArray *inventory_bereft_recordings(const Inventory *inventory)
{
    g_autoptr(GHashTable) dropped = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < inventory->items->len; i++) {
        const CacheItem *item = inventory->items->pdata[i];
        if (item->is_dropped)
            g_hash_table_add(dropped, item->name);
    }
    GPtrArray *bereft = g_ptr_array_new();
    for (guint i = 0; i < inventory->notes->len; i++) {
        UsageNote *note = inventory->notes->pdata[i];
        char **name = note->items;
        while (*name && !g_hash_table_contains(dropped, *name))
            name++;
        if (*name)
            g_ptr_array_add(bereft, note);
    }
    return bereft;
}
