/* The mapping files of ProGuard and R8, which give obfuscated Java methods their names back. */
#pragma once

#include "host/base/error.h"

typedef struct Proguard Proguard;

/* `paths` is NULL or NULL-terminated. */
Proguard *proguard_read(char *const *paths, GError **error);
void proguard_free(Proguard *proguard);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Proguard, proguard_free)

/* For "a.b.c" or "void a.b.c(int)". For g_free; NULL if its class is not listed. Methods that were
 * given one name come back as "first|second". */
char *proguard_restore(const Proguard *proguard, const char *name);
