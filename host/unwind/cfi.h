/* Rules from DWARF call frame information (.eh_frame and .debug_frame), which libdw interprets. */
#pragma once

#include "host/object/image.h"
#include "host/unwind/cpu.h"

typedef struct {
    uint64_t start, end;
} CfiRange;

/* False if `table`, which may be NULL, does not cover `address`. Unless `range` is NULL, gives
 * addresses around it that have the same rule. */
bool cfi_compile(Dwarf_CFI *table, const Cpu *cpu, uint64_t address, RuleDraft *draft,
                 CfiRange *range);

/* Whether libdw can find an entry of .eh_frame without reading those before it. */
bool cfi_has_index(const Image *image);

/* For dwarf_cfi_end; NULL if there is none. Needs the lock of the image's binary. */
Dwarf_CFI *cfi_open_eh_frame(const Image *image);
