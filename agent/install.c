#include "agent/install.h"

#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/identity.h"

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

void install_remove_all(const char *folder, Buffer *removed)
{
    AUTO_BUFFER names = {0};
    folder_list(folder, &names);
    for (Cursor list = buffer_cursor(&names); cursor_left(&list);) {
        const char *name = cursor_string(&list);
        if (fnmatch("devprof-agent-*", name, 0) != 0 && fnmatch("devprof-upload-*", name, 0) != 0)
            continue;
        const Path path = path_format("%s/%s", folder, name);
        struct stat status;
        if (lstat(path.text, &status) == 0 && S_ISREG(status.st_mode) &&
            (status.st_uid == geteuid() || geteuid() == 0) && unlink(path.text) == 0)
            buffer_printf(removed, "%s\n", path.text);
    }
}
