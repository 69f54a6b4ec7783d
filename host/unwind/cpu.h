/* What unwinding needs to know of a CPU, beyond what tables say. */
#pragma once

#include "host/unwind/frame.h"
#include "proto/cursor.h"

enum {
    NO_REGISTER = UINT8_MAX
};

typedef struct {
    const char *bytes;
    size_t size;
} CodePattern;

#define CODE_PATTERN(bytes)                                                                        \
    {                                                                                              \
        bytes, sizeof(bytes) - 1                                                                   \
    }

/* The code that a signal handler returns to. It asks the kernel to restore the registers that are
 * saved above the stack pointer. */
typedef struct {
    CodePattern code;
    size_t call_offset; /* of the system call, which ends the code */
    int32_t registers_offset;
} SignalReturn;

typedef struct {
    unsigned word_size;
    unsigned register_count;
    uint8_t sp, fp, pc;
    uint8_t link;        /* where a call leaves the return address; NO_REGISTER if it pushes it */
    uint64_t code_bits;  /* those of a return address that are not a mode flag */
    bool signs_pointers; /* return addresses may carry a signature */
    /* A frame record is the caller's frame pointer and then the return address. */
    bool record_ends_frame;   /* the caller's stack pointer is just above it */
    bool record_may_be_below; /* the frame pointer may point at its second word */
    const uint8_t *sampled;   /* for each register of perf's numbering, its DWARF number */
    size_t sampled_count;
    const uint8_t *signal_saved; /* the registers of a signal frame, in order */
    size_t signal_saved_count;
    const SignalReturn *signal_returns;
    size_t signal_return_count;
} Cpu;

/* NULL for ARCH_UNKNOWN. `is_narrow` is for a 32-bit program, whatever the kernel is. */
const Cpu *cpu_for(Arch arch, bool is_narrow);
