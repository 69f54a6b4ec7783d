/* Rules from .ARM.exidx, the exception tables of 32-bit ARM. An entry is a short program that
 * undoes a function's whole prologue, so it is exact only between prologue and epilogue. */
#pragma once

#include "host/object/image.h"
#include "host/unwind/rule.h"

/* False if no usable entry covers `address`. */
bool exidx_compile(const Image *image, uint64_t address, RuleDraft *draft);

bool exidx_covers(const Image *image, uint64_t address);
