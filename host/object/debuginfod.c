#include "host/object/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/object/places.h"

#define LOOK_UP(library, function) ((__typeof__(&(function)))dlsym(library, #function))

char *debuginfod_fetch(DebuginfodServers *servers, const Identity *identity, DebuginfodKind kind)
{
    const char *urls = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!urls || !*urls || servers->are_unreachable || identity->kind != IDENTITY_BUILD_ID)
        return NULL;
    /* Linking it would load curl and thirty more libraries at every start. */
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return NULL;
    debuginfod_client *client = LOOK_UP(library, debuginfod_begin)();
    char *found = NULL;
    if (client) {
        const IdentityText hex = places_build_id_text(identity);
        const int fd =
            (kind == DEBUGINFOD_EXECUTABLE ? LOOK_UP(library, debuginfod_find_executable)
                                           : LOOK_UP(library, debuginfod_find_debuginfo))(
                client, (const unsigned char *)hex.text, 0, &found);
        if (fd >= 0)
            close(fd);
        else if (fd == -ETIME || fd == -ETIMEDOUT || fd == -EHOSTUNREACH)
            servers->are_unreachable = true;
        LOOK_UP(library, debuginfod_end)(client);
    }
    dlclose(library);
    char *path = g_strdup(found);
    free(found);
    return path;
}
