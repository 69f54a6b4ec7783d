/* Rules for 32-bit ARM code that no DWARF describes. An exidx entry is exact only at calls, not in
 * a prologue or an epilogue, and most C code has none at all. So this follows the code ahead,
 * noting what it does to the stack, until it returns or comes to a call that has an entry. */
#pragma once

#include "host/object/image.h"
#include "host/unwind/rule.h"

/* An odd `address` is a return address less one. False if no way ahead can be followed. */
bool arm_ahead_compile(const Image *image, uint64_t address, RuleDraft *draft);

/* Whether the instruction there ends an epilogue. clang's DWARF does not describe those. */
bool arm_ahead_is_leaving(const Image *image, uint64_t address);
