/* One thread's view of the .eh_frame of each image. libdw changes a table as it reads it, so each
 * thread opens its own, and compiles without the binary's lock. */
#pragma once

#include "host/unwind/cfi.h"

typedef struct EhFrames EhFrames;

EhFrames *eh_frames_new(UnwindRows *rows, RulePool *rules);
void eh_frames_free(EhFrames *eh_frames);

/* The rule at `address` in `image`, which is the code of `binary`; NULL if the table has none. */
const UnwindRule *eh_frames_find(EhFrames *eh_frames, Binary *binary, const Image *image,
                                 const Cpu *cpu, uint64_t address);
