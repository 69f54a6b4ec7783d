#include "host/fleet/folder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "host/report/json.h"

#define SINGLE_RUN "perf.data"

char *folder_run_path(const char *folder, uint64_t run, uint64_t repeats)
{
    g_autofree char *name = g_strdup_printf("run-%02" PRIu64 ".data", run);
    return g_build_filename(folder, repeats ? name : SINGLE_RUN, NULL);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *list_names(const char *path, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (name[0] != '.')
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, compare_names);
    return names;
}

/* `perf record --threads` writes a folder, with the header in a file named "data". */
static bool is_recording(const char *path)
{
    g_autofree char *header = g_build_filename(path, "data", NULL);
    return !g_file_test(path, G_FILE_TEST_IS_DIR) || g_file_test(header, G_FILE_TEST_IS_REGULAR);
}

GPtrArray *folder_list_runs(const char *path, GError **error)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func(g_free);
    if (is_recording(path)) {
        g_ptr_array_add(runs, g_strdup(path));
        return g_steal_pointer(&runs);
    }
    g_autoptr(GError) failure = NULL;
    g_autoptr(GPtrArray) names = list_names(path, &failure);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *run = g_build_filename(path, names->pdata[i], NULL);
        if (g_str_has_suffix(run, ".data") && is_recording(run))
            g_ptr_array_add(runs, g_steal_pointer(&run));
    }
    if (runs->len)
        return g_steal_pointer(&runs);
    if (failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    else
        error_set(error, STATUS_USAGE,
                  "%s holds no *.data; name a recording, or a folder from `record --repeat`", path);
    return NULL;
}

GPtrArray *folder_list_devices(const char *path)
{
    g_autoptr(GPtrArray) names = list_names(path, NULL);
    GPtrArray *devices = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *folder = g_build_filename(path, names->pdata[i], NULL);
        g_autoptr(GPtrArray) runs = is_recording(folder) ? NULL : folder_list_runs(folder, NULL);
        g_autofree char *result = g_build_filename(folder, FOLDER_RESULT, NULL);
        if (runs || g_file_test(result, G_FILE_TEST_EXISTS))
            g_ptr_array_add(devices, g_strdup(names->pdata[i]));
    }
    return devices;
}

static bool is_ours(const char *name)
{
    static const char *const names[] = {SINGLE_RUN, FOLDER_SUMMARY, FOLDER_JUNIT, NULL};
    return g_strv_contains(names, name) ||
           g_regex_match_simple("^run-[0-9]+\\.data$", name, G_REGEX_RAW, 0);
}

static bool retire_runs(const char *folder, GError **error)
{
    g_autoptr(GPtrArray) names = list_names(folder, NULL);
    for (guint i = 0; i < names->len; i++) {
        if (!is_ours(names->pdata[i]))
            continue;
        g_autofree char *path = g_build_filename(folder, names->pdata[i], NULL);
        g_autofree char *old = g_strconcat(path, ".old", NULL);
        if (rename(path, old) != 0)
            return FAIL(error, STATUS_FAILED, "cannot rename %s: %s; choose another folder with -o",
                        path, g_strerror(errno));
    }
    return true;
}

bool folder_prepare(const char *path, GError **error)
{
    if (g_mkdir_with_parents(path, 0777) != 0)
        return FAIL(error, errno == ENOTDIR ? STATUS_USAGE : STATUS_FAILED,
                    "cannot make the folder %s: %s; choose another with -o", path,
                    g_strerror(errno));
    return retire_runs(path, error);
}

bool folder_write_text(const char *folder, const char *name, const char *text, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0666, error);
}

bool folder_write_json(const char *folder, const char *name, const json_t *value, GError **error)
{
    g_autofree char *json = json_dumps(value, REPORT_JSON_FLAGS | JSON_INDENT(2));
    g_autofree char *text = g_strconcat(json, "\n", NULL);
    return folder_write_text(folder, name, text, error);
}
