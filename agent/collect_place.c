#include "agent/collect_place.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

enum {
    FIRST_ANDROID_APP = 10000
};

static bool is_android(void)
{
    return access("/system/build.prop", F_OK) == 0;
}

static Path usual_path(void)
{
    if (geteuid() == 0)
        return path_format("%s/devprof-collect", is_android() ? "/data/misc" : "/var/lib");
    const char *home = getenv("HOME");
    return path_format("%s/.devprof-collect", is_android() ? "/data/local/tmp" : home ? home : "");
}

/* Leaves the folder above, and returns the name that it cut off. NULL for a name just below "/". */
static const char *go_up(Path *path)
{
    char *slash = strrchr(path->text, '/');
    if (!slash || slash == path->text)
        return NULL;
    *slash = '\0';
    return slash + 1;
}

Path place_resolve(const char *path)
{
    const Path whole = *path ? path_format("%s", path) : usual_path();
    Path above = whole, resolved;
    const char *name;
    while ((name = go_up(&above)) && !*name)
        continue;
    if (!name)
        return above;
    return realpath(above.text, resolved.text)
               ? path_format("%s/%s", resolved.text[1] ? resolved.text : "", name)
               : whole;
}

void place_make_parent(const Path *store)
{
    Path above = *store;
    if (go_up(&above))
        mkdir(above.text, S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH);
}

/* Of a user or a group. Android's /data belongs to its system user, not to root. */
static bool is_trusted(unsigned id, unsigned ours, unsigned owner_of_all)
{
    return id == 0 || id == ours || id == owner_of_all || (id < FIRST_ANDROID_APP && is_android());
}

static bool check_folders_above(Path folder, bool sticky_is_enough, Failure *failure)
{
    struct stat top = {0}, status;
    stat("/", &top);
    while (go_up(&folder)) {
        if (stat(folder.text, &status) != 0)
            continue;
        const bool is_shared =
            (status.st_mode & S_IWOTH) ||
            ((status.st_mode & S_IWGRP) && !is_trusted(status.st_gid, getegid(), top.st_gid));
        errno = 0;
        if (!is_trusted(status.st_uid, geteuid(), top.st_uid) ||
            (is_shared && !(sticky_is_enough && (status.st_mode & S_ISVTX))))
            return FAILED(failure, CAUSE_OTHER,
                          "another user can write to %s, and so could swap the collector's program "
                          "below it; name another --store",
                          folder.text);
    }
    return true;
}

bool place_check_private(const Path *store, Failure *failure)
{
    struct stat status;
    const bool is_foreign = stat(store->text, &status) == 0 && status.st_uid != geteuid();
    errno = 0;
    if (is_foreign)
        return FAILED(
            failure, CAUSE_OTHER,
            "%s belongs to user %u, who alone may control its collector; connect as that user",
            store->text, (unsigned)status.st_uid);
    return check_folders_above(*store, true, failure);
}

/* A sticky folder such as /var/tmp gets emptied, and then anyone can take the store's name. */
bool place_check_lasting(const Path *store, Failure *failure)
{
    struct statfs system;
    errno = 0;
    if (statfs(store->text, &system) == 0 &&
        (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC))
        return FAILED(failure, CAUSE_OTHER,
                      "%s would not outlast a reboot; name a --store on a disk", store->text);
    return check_folders_above(*store, false, failure);
}
