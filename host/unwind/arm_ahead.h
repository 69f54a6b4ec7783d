/* Rules for ARM and arm64 code that no DWARF describes. An exidx entry is exact only at calls, not
 * in a prologue or an epilogue; most 32-bit C code has none at all, nor has arm64's vdso. So this
 * follows the code ahead, noting what it does to the stack, until it returns or comes to a call
 * that has an entry. A function that never returns is followed from its prologue instead. */
#pragma once

#include "host/object/image.h"
#include "host/unwind/rule.h"

/* An odd `address` is a return address less one. False if no way can be followed. */
bool arm_ahead_compile(const Image *image, uint64_t address, RuleDraft *draft);

/* Whether the instruction there ends a 32-bit epilogue. clang's DWARF does not describe those. */
bool arm_ahead_is_leaving(const Image *image, uint64_t address);
