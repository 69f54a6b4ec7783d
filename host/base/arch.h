/* The CPUs that devprof knows. */
#pragma once

typedef enum {
    ARCH_UNKNOWN,
    ARCH_X86,
    ARCH_X86_64,
    ARCH_ARM,
    ARCH_ARM64,
} Arch;

/* From `uname -m`, which recordings hold too. */
Arch arch_from_machine(const char *machine);
