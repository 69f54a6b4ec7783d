/* Source lines and inlined functions from DWARF. Only the address ranges of the units are read at
 * first; a unit's functions and lines are read when it is hit. The owner locks. */
#pragma once

#include <elfutils/libdw.h>

#include "host/object/binary.h"

typedef struct SourceIndex SourceIndex;

/* Linkers leave the code that they drop at address zero, but a module really starts there. */
SourceIndex *source_index_new(Dwarf *dwarf, bool starts_at_zero);
void source_index_free(SourceIndex *index);

/* As binary_find_source. */
size_t source_index_find(SourceIndex *index, uint64_t address, SourceFrame *frames,
                         size_t capacity);
