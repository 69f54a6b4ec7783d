#include "agent/install.h"

#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "proto/identity.h"

#define UPLOADS "devprof-upload-*"

bool install_self(const char *upload, const char *content_hash, const char *build, Path *path)
{
    AUTO_BUFFER content = {0};
    const char *slash = strrchr(upload, '/');
    file_read(upload, &content);
    const Identity found = identity_from_content(content.data, content.size);
    if (!slash || strcmp(identity_text(&found).text, content_hash) != 0) {
        unlink(upload);
        fputs("the upload arrived damaged\n", stderr);
        return false;
    }
    *path = path_format("%.*s/devprof-agent-%s-%u", (int)(slash - upload), upload, build,
                        (unsigned)geteuid());
    /* adbd spreads the owner's rights to everyone. */
    if (chmod(upload, S_IRWXU) == 0 && rename(upload, path->text) == 0)
        return true;
    perror(path->text);
    unlink(upload);
    return false;
}

static void remove_files(const char *folder, const char *pattern, time_t least_age, Buffer *removed)
{
    AUTO_BUFFER names = {0};
    folder_list(folder, &names);
    for (Cursor list = buffer_cursor(&names); cursor_left(&list);) {
        const char *name = cursor_string(&list);
        if (fnmatch(pattern, name, 0) != 0)
            continue;
        const Path path = path_format("%s/%s", folder, name);
        struct stat status;
        if (lstat(path.text, &status) == 0 && S_ISREG(status.st_mode) &&
            (!least_age || time(NULL) - status.st_ctime >= least_age) &&
            (status.st_uid == geteuid() || geteuid() == 0) && unlink(path.text) == 0)
            buffer_printf(removed, "%s\n", path.text);
    }
}

void install_remove_stale_uploads(const char *path)
{
    enum {
        STALE_SECONDS = 600 /* a younger one may be another job's, on its way */
    };
    const char *slash = strrchr(path, '/');
    AUTO_BUFFER removed = {0};
    if (slash)
        remove_files(path_format("%.*s", (int)(slash - path), path).text, UPLOADS, STALE_SECONDS,
                     &removed);
}

void install_remove_all(const char *folder, Buffer *removed)
{
    remove_files(folder, "devprof-agent-*", 0, removed);
    remove_files(folder, UPLOADS, 0, removed);
    remove_files(folder, "devprof-simpleperf-*", 0, removed);
}
