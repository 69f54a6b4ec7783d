#include "host/device/agents.h"

#include <inttypes.h>

#include "proto/hash.h"

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" AGENT_DIR path "\"\n" #name "_end:\n"    \
            ".popsection");                                                                        \
    extern const uint8_t name[] __attribute__((visibility("hidden")));                             \
    extern const uint8_t name##_end[] __attribute__((visibility("hidden")))

#define EMBED_BOTH(arch)                                                                           \
    EMBED(agent_##arch, "/agent-" #arch);                                                          \
    EMBED(chmod_##arch, "/agents/" #arch "/chmod")

EMBED_BOTH(x86_64);
EMBED_BOTH(aarch64);
EMBED_BOTH(armv7);

static const struct {
    Arch arch;
    const uint8_t *start, *end;
    const uint8_t *chmod_start, *chmod_end;
} images[] = {{ARCH_X86_64, agent_x86_64, agent_x86_64_end, chmod_x86_64, chmod_x86_64_end},
              {ARCH_ARM64, agent_aarch64, agent_aarch64_end, chmod_aarch64, chmod_aarch64_end},
              {ARCH_ARM, agent_armv7, agent_armv7_end, chmod_armv7, chmod_armv7_end}};

static GBytes *bytes_between(const uint8_t *start, const uint8_t *end)
{
    return g_bytes_new_static(start, (size_t)(end - start));
}

bool agents_find(Arch arch, AgentImages *found)
{
    for (size_t i = 0; i < G_N_ELEMENTS(images); i++) {
        if (images[i].arch == arch) {
            found->agent = bytes_between(images[i].start, images[i].end);
            found->chmod = bytes_between(images[i].chmod_start, images[i].chmod_end);
            return true;
        }
    }
    return false;
}

void agent_images_clear(AgentImages *found)
{
    g_clear_pointer(&found->agent, g_bytes_unref);
    g_clear_pointer(&found->chmod, g_bytes_unref);
}

char *agents_build_name(void)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(images); i++)
        hash =
            XXH3_64bits_withSeed(images[i].start, (size_t)(images[i].end - images[i].start), hash);
    return g_strdup_printf("%016" PRIx64, hash);
}
