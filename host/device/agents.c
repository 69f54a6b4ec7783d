#include "host/device/agents.h"

#include <inttypes.h>

#include "proto/hash.h"

#define EMBED(name)                                                                                \
    __asm__(".pushsection .rodata\n"                                                               \
            "agent_" #name ": .incbin \"" AGENT_DIR "/agent-" #name "\"\n"                         \
            "agent_" #name "_end:\n"                                                               \
            ".popsection");                                                                        \
    extern const uint8_t agent_##name[] __attribute__((visibility("hidden")));                     \
    extern const uint8_t agent_##name##_end[] __attribute__((visibility("hidden")))

EMBED(x86_64);
EMBED(aarch64);
EMBED(armv7);

static const struct {
    Arch arch;
    const uint8_t *start, *end;
} images[] = {{ARCH_X86_64, agent_x86_64, agent_x86_64_end},
              {ARCH_ARM64, agent_aarch64, agent_aarch64_end},
              {ARCH_ARM, agent_armv7, agent_armv7_end}};

GBytes *agents_image(Arch arch)
{
    for (size_t i = 0; i < G_N_ELEMENTS(images); i++)
        if (images[i].arch == arch)
            return g_bytes_new_static(images[i].start, (size_t)(images[i].end - images[i].start));
    return NULL;
}

char *agents_build_name(void)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(images); i++)
        hash =
            XXH3_64bits_withSeed(images[i].start, (size_t)(images[i].end - images[i].start), hash);
    return g_strdup_printf("%016" PRIx64, hash);
}
