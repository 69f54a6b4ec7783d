/* xxHash. hash.c compiles it in, so that the static agent needs no library for it. */
#pragma once

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>
