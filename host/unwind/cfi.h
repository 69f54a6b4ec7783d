/* Rules from DWARF call frame information (.eh_frame and .debug_frame), which libdw interprets. */
#pragma once

#include "host/unwind/cpu.h"

/* False if `table`, which may be NULL, does not cover `address`. */
bool cfi_compile(Dwarf_CFI *table, const Cpu *cpu, uint64_t address, RuleDraft *draft);
