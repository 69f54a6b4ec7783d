#include "host/capture/collect_process.h"
#include "host/perfdata/archive.h"

enum {
    BUNDLE_FORMAT_VERSION = 1
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *list_profiles(const char *folder)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (g_str_has_suffix(name, ".folded") || g_str_has_suffix(name, ".autofdo"))
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, compare_names);
    return names;
}

static bool add_file(ArchiveWriter *zip, const char *folder, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    g_autoptr(GBytes) content = file ? g_mapped_file_get_bytes(file) : NULL;
    return content && archive_writer_add(zip, name, content, error);
}

bool collect_bundle(const char *folder, const char *id, const char *path, GError **error)
{
    g_autoptr(GPtrArray) names = list_profiles(folder);
    if (!names->len)
        return FAIL(error, STATUS_USAGE,
                    "%s holds no profiles; run 'collect process' first, or name its folder with -i",
                    folder);
    g_autofree char *text = g_strdup_printf(
        "{\"format\": %d, \"id\": \"%s\", \"made_by\": \"devprof " DEVPROF_VERSION "\"}\n",
        BUNDLE_FORMAT_VERSION, id);
    g_autoptr(GBytes) manifest = g_bytes_new(text, strlen(text));
    g_autoptr(ArchiveWriter) zip = archive_writer_open(path, error);
    bool packed = zip && archive_writer_add(zip, "report.json", manifest, error) &&
                  add_file(zip, folder, COLLECT_CONFIG_FILE, error);
    for (guint i = 0; packed && i < names->len; i++)
        packed = add_file(zip, folder, names->pdata[i], error);
    return packed && archive_writer_finish(zip, error);
}
