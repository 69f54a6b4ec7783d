/* A view is made of hard links into the store. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symfs/usage.h"
#include "symfs/writer.h"

/* Follows no link, since one in a user's sysroot could lead anywhere on this machine. */
static int open_parent(const char *view, char *const *parts)
{
    int folder = open(view, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (; folder >= 0 && parts[1]; parts++) {
        if (!**parts)
            continue;
        mkdirat(folder, *parts, 0777);
        const int next = openat(folder, *parts, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        close(folder);
        folder = next;
    }
    return folder;
}

/* A file is ours to replace if the store holds its content too. */
static bool is_replaceable(const Symfs *symfs, int folder, const char *name)
{
    const int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    const Identity identity = identity_of_file(fd);
    const off_t size = lseek(fd, 0, SEEK_END);
    close(fd);
    return size > 0 && symfs_binary_size(symfs->store, &identity) >= (uint64_t)size;
}

static void link_into(const Symfs *symfs, const char *stored, int folder, const char *name,
                      bool always)
{
    struct stat shown;
    struct stat wanted;
    const bool exists = fstatat(folder, name, &shown, AT_SYMLINK_NOFOLLOW) == 0;
    if (stat(stored, &wanted) != 0 || (exists && shown.st_ino == wanted.st_ino) ||
        (exists && !always && !is_replaceable(symfs, folder, name)))
        return;
    g_autofree char *fresh = g_strdup_printf(".devprof-link-%08x", g_random_int());
    if (linkat(AT_FDCWD, stored, folder, fresh, 0) != 0)
        return;
    renameat(folder, fresh, folder, name);
    unlinkat(folder, fresh, 0);
}

/* The device chooses the names in a view, and where it could name .profile or /etc/cron.d, it would
 * run code on this machine. */
static bool holds_home(const char *view)
{
    g_autofree char *real = realpath(view, NULL);
    g_autofree char *home = realpath(g_get_home_dir(), NULL);
    if (!real || g_str_equal(real, "/"))
        return true;
    return home && g_str_has_prefix(home, real) && strchr("/", home[strlen(real)]);
}

static void show(const Symfs *symfs, const char *stored, const char *device_path, bool always)
{
    usage_mark(stored);
    g_auto(GStrv) parts = g_strsplit(device_path, "/", -1);
    if (!parts[0] || holds_home(symfs->view) || g_strv_contains((const char *const *)parts, "..") ||
        g_strv_contains((const char *const *)parts, ".devprof"))
        return;
    const int folder = open_parent(symfs->view, parts);
    if (folder < 0)
        return;
    link_into(symfs, stored, folder, parts[g_strv_length(parts) - 1], always);
    close(folder);
}

void symfs_show_binary(const Symfs *symfs, const char *stored, const char *device_path)
{
    show(symfs, stored, device_path, false);
}

void symfs_show_latest(const Symfs *symfs, const char *stored, const char *device_path)
{
    show(symfs, stored, device_path, true);
}
