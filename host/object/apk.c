#include "host/object/apk.h"

#include <limits.h>
#include <minizip/unzip.h>

enum {
    METHOD_STORED = 0,
    MIN_LIBRARY_SIZE = 256,
};

static void clear_member(void *member)
{
    g_free(((ApkMember *)member)->name);
}

static void add_current_member(Apk *apk, unzFile zip, GBytes *bytes)
{
    unz_file_info64 info;
    char name[PATH_MAX] = "";
    if (unzGetCurrentFileInfo64(zip, &info, name, sizeof name - 1, NULL, 0, NULL, 0) != UNZ_OK ||
        info.compression_method != METHOD_STORED || info.uncompressed_size < MIN_LIBRARY_SIZE ||
        unzOpenCurrentFile(zip) != UNZ_OK)
        return;
    const uint64_t offset = unzGetCurrentFileZStreamPos64(zip);
    unzCloseCurrentFile(zip);
    Cursor file = cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    cursor_take(&file, offset);
    const uint8_t *content = cursor_take(&file, info.uncompressed_size);
    if (file.failed || memcmp(content, ELFMAG, SELFMAG) != 0)
        return;
    const ApkMember member = {g_strdup(name), offset, info.uncompressed_size};
    g_array_append_val(apk->members, member);
}

Apk *apk_open(const char *path)
{
    Identity identity;
    g_autoptr(GBytes) bytes = image_map_file(path, &identity);
    unzFile zip = bytes ? unzOpen64(path) : NULL;
    if (!zip)
        return NULL;
    Apk *apk = g_new(Apk, 1);
    *apk = (Apk){g_strdup(path), identity, g_array_new(FALSE, FALSE, sizeof(ApkMember))};
    g_array_set_clear_func(apk->members, clear_member);
    for (int status = unzGoToFirstFile(zip); status == UNZ_OK; status = unzGoToNextFile(zip))
        add_current_member(apk, zip, bytes);
    unzClose(zip);
    return apk;
}

void apk_free(Apk *apk)
{
    if (!apk)
        return;
    g_array_unref(apk->members);
    g_free(apk->path);
    g_free(apk);
}

const ApkMember *apk_member_at(const Apk *apk, uint64_t offset)
{
    for (guint i = 0; i < apk->members->len; i++) {
        const ApkMember *member = &g_array_index(apk->members, ApkMember, i);
        if (offset - member->offset < member->size)
            return member;
    }
    return NULL;
}

const ApkMember *apk_member_named(const Apk *apk, const char *name)
{
    for (guint i = 0; i < apk->members->len; i++) {
        const ApkMember *member = &g_array_index(apk->members, ApkMember, i);
        if (strcmp(member->name, name) == 0)
            return member;
    }
    return NULL;
}

Image *apk_open_member(const Apk *apk, const ApkMember *member)
{
    /* A mapping of its own, since libelf writes to it and another binary may hold this member. */
    Identity identity;
    g_autoptr(GBytes) file = image_map_file(apk->path, &identity);
    if (!file || !identity_equal(&identity, &apk->identity) ||
        g_bytes_get_size(file) < member->offset + member->size)
        return NULL;
    g_autoptr(GBytes) bytes = g_bytes_new_from_bytes(file, member->offset, member->size);
    return image_new(bytes, apk->path);
}
