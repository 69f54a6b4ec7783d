/* What a set and its binaries share. */
#pragma once

#include "host/object/files.h"
#include "host/object/jit.h"
#include "host/object/kernel.h"

struct BinarySet {
    Places *places;
    KernelNames *kernel;
    GMutex lock;          /* for the tables; never held while a binary's lock is taken */
    GHashTable *binaries; /* by what makes two mappings the same code */
    GHashTable *apks;     /* by path and identity; NULL where none was found */
    GHashTable *jitdumps; /* a pid -> the device's path */
};

/* `member` of `apk` holds the code, unless both are NULL. */
Binary *binary_new(BinarySet *set, const BinaryKey *key, const Apk *apk, const ApkMember *member);
void binary_free(Binary *binary);

/* The path of the jitdump that process `pid` mapped, or NULL. */
const char *binary_set_jitdump_path(BinarySet *set, uint32_t pid);
