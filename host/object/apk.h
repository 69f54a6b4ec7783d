/* Android maps libraries straight from an APK, where they are stored uncompressed. */
#pragma once

#include "host/object/image.h"

typedef struct {
    char *name;
    uint64_t offset, size;
} ApkMember;

typedef struct {
    char *path;
    Identity identity;
    GArray *members; /* the stored ELF files */
} Apk;

/* NULL unless `path` is a zip file. */
Apk *apk_open(const char *path);
void apk_free(Apk *apk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Apk, apk_free)

/* Each may return NULL. */
const ApkMember *apk_member_at(const Apk *apk, uint64_t offset);
const ApkMember *apk_member_named(const Apk *apk, const char *name);
Image *apk_open_member(const Apk *apk, const ApkMember *member);
