#ifndef __clang_analyzer__ /* it would spend minutes in code that is not ours */
#define XXH_IMPLEMENTATION
#endif
#include "proto/hash.h"
