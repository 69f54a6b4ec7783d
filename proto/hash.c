/* Plain code hashes far faster than any link carries, and emulated devices run it twice as fast as
 * vector code. */
#define XXH_VECTOR XXH_SCALAR
#define XXH_NO_INLINE_HINTS 1
#ifndef __clang_analyzer__ /* it would spend minutes in code that is not ours */
#define XXH_IMPLEMENTATION
#endif
#include "proto/hash.h"
