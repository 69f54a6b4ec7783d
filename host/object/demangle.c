#include "host/object/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <stdlib.h>

char *demangle(const char *name)
{
    if (!g_str_has_prefix(name, "_Z") && !g_str_has_prefix(name, "_R"))
        return g_strdup(name);
    const char *version = strchrnul(name, '@');
    g_autofree char *mangled = g_strndup(name, (gsize)(version - name));
    char *plain = cplus_demangle(mangled, DMGL_AUTO);
    char *result = g_strconcat(plain ? plain : mangled, version, NULL);
    free(plain);
    return result;
}
