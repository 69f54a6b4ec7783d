/* One file, read as each kind that maps to names: R8's mapping.txt, a perf-PID.map, a jitdump. */
#include "host/analyze/proguard.h"
#include "host/object/jit.h"
#include "tests/fuzz/harness.h"

#define NAME "/map"

enum {
    LOOKUP_STEP = 0x40,
    LOOKUP_END = 0x1000
};

static void read_as_proguard(void)
{
    static const char *const names[] = {"a.b.c", "void a.b.a(int)", "a.a", "a", "", " .("};
    g_autoptr(Proguard) proguard = proguard_read((char *[]){(char *)FUZZ_SYMFS NAME, NULL}, NULL);
    for (size_t i = 0; proguard && i < G_N_ELEMENTS(names); i++)
        g_free(proguard_restore(proguard, names[i]));
}

static void read_as_jit(void)
{
    g_autoptr(Places) places =
        places_new(&(SymbolPaths){.symfs = FUZZ_SYMFS}, &(BinaryOrigin){0}, NULL);
    JitNames *names = jit_names_new(places, &(BinaryKey){.kind = BINARY_JIT, .path = NAME}, NAME);
    for (uint64_t address = 0; address < LOOKUP_END; address += LOOKUP_STEP) {
        Symbol symbol;
        if (jit_names_find(names, address, &symbol))
            g_assert_true(address - symbol.start < symbol.size && symbol.name);
        size_t size = 0;
        const uint8_t *code = jit_names_code(names, address, &size);
        if (code)
            fwrite(code, 1, size, fuzz_output());
    }
    jit_names_free(names);
}

void fuzz_mapping(Cursor input)
{
    fuzz_write(FUZZ_SYMFS NAME, input);
    read_as_proguard();
    read_as_jit();
}
