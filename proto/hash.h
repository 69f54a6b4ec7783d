/* xxHash, compiled in, so that the static agent needs no library for it. */
#pragma once

#ifndef __clang_analyzer__ /* the analyzer would spend minutes inside the implementation */
#define XXH_INLINE_ALL
#endif
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>
