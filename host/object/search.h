/* The search for one binary's files. A path only suggests a file; its identity decides. The owner
 * locks. */
#pragma once

#include "host/object/apk.h"
#include "host/object/places.h"

typedef struct {
    const Places *places;
    const BinaryKey *key;
    Identity identity; /* what files must have: the key's, until the code gives a better one */
    char *refusal;     /* why the first file that looked right was not, or NULL */
} Search;

/* The file that was mapped, or one with the same code. */
Image *search_code(Search *search);

/* A file for which `is_useful` holds, such as a debug file. `code` may be NULL. */
Image *search_debug_file(Search *search, const Image *code, bool (*is_useful)(const Image *));

/* The APK that the key names. */
Apk *search_apk(Search *search);
