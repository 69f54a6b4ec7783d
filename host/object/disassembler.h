/* The instructions of one function, decoded by Capstone. */
#pragma once

#include "host/object/binary.h"

typedef struct {
    uint64_t offset; /* in the binary */
    uint64_t address;
    char *text;
} Instruction;

typedef struct {
    Arch arch; /* of the recording; a binary's own file overrules it */
    bool intel_syntax;
} DisassemblerOptions;

/* An array of Instruction that covers `function` in order, and is empty if its bytes are not on
 * this machine. Direct calls and jumps end in the name of their target. */
GArray *disassemble(Binary *binary, const Symbol *function, const DisassemblerOptions *options,
                    GError **error);
