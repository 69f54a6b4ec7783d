/* The mappings of an ELF file that hold no code. perf's unwinder reads its tables through them.
 * Asking the kernel for them would bring a record for every allocation too, so they are worked out
 * from the mapping of the code. */
#pragma once

#include "proto/records.h"

enum {
    MAX_DATA_SEGMENTS = 8
};

/* Returns how many; none unless `code` is a whole segment of `fd`, as a loader maps it. */
size_t segments_beside(int fd, const RecordMapping *code, RecordMapping data[MAX_DATA_SEGMENTS]);
