#include "host/base/arch.h"

#include <fnmatch.h>
#include <glib.h>

Arch arch_from_machine(const char *machine)
{
    static const struct {
        const char *pattern;
        Arch arch;
    } machines[] = {{"x86_64", ARCH_X86_64}, {"amd64", ARCH_X86_64},   {"i?86", ARCH_X86},
                    {"x86", ARCH_X86},       {"aarch64*", ARCH_ARM64}, {"arm64", ARCH_ARM64},
                    {"arm*", ARCH_ARM}};
    for (size_t i = 0; machine && i < G_N_ELEMENTS(machines); i++)
        if (fnmatch(machines[i].pattern, machine, 0) == 0)
            return machines[i].arch;
    return ARCH_UNKNOWN;
}
