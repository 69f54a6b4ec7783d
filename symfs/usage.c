#include "symfs/usage.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOTES_FOLDER "recordings"

/* A job locks the byte of the store's folder whose offset is the time. */
int usage_begin_job(const char *store)
{
    g_mkdir_with_parents(store, S_IRWXU);
    const int folder = open(store, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        fcntl(folder, F_OFD_SETLK,
              &(struct flock){.l_type = F_RDLCK, .l_start = time(NULL), .l_len = 1});
    return folder;
}

bool usage_has_job_since(const char *store, time_t moment)
{
    const int folder = open(store, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    struct flock lock = {.l_type = F_WRLCK, .l_len = moment + 1};
    const bool found = fcntl(folder, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(folder);
    return found;
}

void usage_mark(const char *stored)
{
    utimensat(AT_FDCWD, stored, (struct timespec[]){{0, UTIME_NOW}, {0, UTIME_OMIT}}, 0);
}

/* Names a file across renames. For g_free; NULL if there is none. */
static char *fingerprint(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    return g_strdup_printf("%jx-%jx-%jx", (uintmax_t)status.st_ino, (uintmax_t)status.st_size,
                           (uintmax_t)status.st_mtime);
}

/* A note has the recording's path and then its items, each ending in a NUL. */
void usage_note_recording(const char *store, const char *recording, const GPtrArray *stored)
{
    g_autofree char *name = fingerprint(recording);
    g_autofree char *folder = g_build_filename(store, NOTES_FOLDER, NULL);
    if (!name || g_mkdir_with_parents(folder, S_IRWXU) != 0)
        return;
    g_autofree char *absolute = g_canonicalize_filename(recording, NULL);
    g_autoptr(GString) text = g_string_new(absolute);
    g_string_append_c(text, '\0');
    for (guint i = 0; i < stored->len; i++) {
        g_string_append(text, (const char *)stored->pdata[i] + strlen(store) + 1);
        g_string_append_c(text, '\0');
    }
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_file_set_contents_full(path, text->str, (gssize)text->len, G_FILE_SET_CONTENTS_NONE,
                             S_IRUSR | S_IWUSR, NULL);
}

static char *find_recording(const char *path, const char *name)
{
    static const char *const suffixes[] = {"", ".old"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *candidate = g_strconcat(path, suffixes[i], NULL);
        g_autofree char *found = fingerprint(candidate);
        if (g_strcmp0(found, name) == 0)
            return g_steal_pointer(&candidate);
    }
    return NULL;
}

static void note_free(void *data)
{
    UsageNote *note = data;
    g_free(note->note_path);
    g_free(note->recording);
    g_strfreev(note->items);
    g_free(note);
}

GPtrArray *usage_read_notes(const char *store)
{
    GPtrArray *notes = g_ptr_array_new_with_free_func(note_free);
    g_autofree char *folder = g_build_filename(store, NOTES_FOLDER, NULL);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *text = NULL;
        gsize size = 0;
        if (!g_file_get_contents(path, &text, &size, NULL) || !size)
            continue;
        g_autoptr(GStrvBuilder) items = g_strv_builder_new();
        for (const char *item = text + strlen(text) + 1; item < text + size;
             item += strlen(item) + 1)
            g_strv_builder_add(items, item);
        UsageNote *note = g_new(UsageNote, 1);
        *note = (UsageNote){g_steal_pointer(&path), find_recording(text, name),
                            g_strv_builder_end(items)};
        g_ptr_array_add(notes, note);
    }
    return notes;
}
