/* Rules for 32-bit ARM code that was interrupted, where no DWARF describes it. An exidx entry is
 * exact only at calls, not in a prologue or an epilogue. So this follows the code ahead, noting
 * what it does to the stack, until it returns or comes to a call. */
#pragma once

#include "host/object/image.h"
#include "host/unwind/rule.h"

/* False if the way ahead ends in code without an exidx entry. */
bool arm_leaf_compile(const Image *image, uint64_t address, RuleDraft *draft);
