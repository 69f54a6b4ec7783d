/* A file from a device, as a library, an APK or a kernel module: its symbols, lines, code and
 * unwind tables. The file's own bytes stand in for a sample's registers and stack. */
#include "host/object/disassembler.h"
#include "host/unwind/unwind.h"
#include "tests/fuzz/harness.h"

#include <elf.h>
#include <linux/perf_event.h>

enum {
    LOOKUPS = 48,
    MAX_INLINES = 4,
    MAX_FRAMES = 8,
    REGISTERS = 33,
    MAX_CODE_SIZE = 256
};

typedef struct {
    UnwindRules *rules;
    Binary *binary;
    uint64_t offset;
    unsigned frames;
} Walk;

static const UnwindRule *visit(void *context, uint64_t address G_GNUC_UNUSED,
                               bool is_return G_GNUC_UNUSED)
{
    Walk *walk = context;
    return walk->frames++ < MAX_FRAMES ? unwind_rules_find(walk->rules, walk->binary, walk->offset)
                                       : NULL;
}

static void look_up(Walk walk, Cursor file)
{
    Symbol symbol;
    if (binary_find_symbol(walk.binary, walk.offset, &symbol) && symbol.size < MAX_CODE_SIZE) {
        g_autoptr(GArray) code = disassemble(walk.binary, &symbol, &(DisassemblerOptions){0}, NULL);
    }
    SourceFrame frames[MAX_INLINES];
    binary_find_source(walk.binary, walk.offset, frames, MAX_INLINES);

    static const Arch arches[] = {ARCH_X86_64, ARCH_ARM64, ARCH_ARM};
    const UnwindInput input = {.arch = arches[walk.offset % G_N_ELEMENTS(arches)],
                               .abi = PERF_SAMPLE_REGS_ABI_64,
                               .register_mask = (1ULL << REGISTERS) - 1,
                               .registers = cursor_take(&file, REGISTERS * sizeof(uint64_t)),
                               .stack = file.at,
                               .stack_size = cursor_left(&file)};
    if (!file.failed)
        unwind_stack(&input, visit, &walk);
}

void fuzz_binary(Cursor input)
{
    const size_t size = cursor_left(&input);
    const bool is_zip = size && *input.at == 'P';
    const bool is_module = size > EI_NIDENT && input.at[EI_NIDENT] == ET_REL;
    const BinaryKey key = {.kind = is_module ? BINARY_MODULE : BINARY_FILE,
                           .path = is_zip      ? "/a.apk"
                                   : is_module ? "/a.ko"
                                               : "/a.so",
                           .length = size,
                           .pgoff = size / 2};
    g_autofree char *path = g_strconcat(FUZZ_SYMFS, key.path, NULL);
    fuzz_write(path, input);
    g_autoptr(BinarySet) set =
        binary_set_new(&(SymbolPaths){.symfs = FUZZ_SYMFS}, &(BinaryOrigin){0}, NULL);
    g_autofree UnwindRows *rows = unwind_rows_new();
    g_autoptr(UnwindRules) rules = unwind_rules_new(rows);
    Binary *binary = binary_set_get(set, &key);
    /* Code lies in the first part of a file. */
    for (uint64_t i = 0; i < LOOKUPS; i++)
        look_up((Walk){rules, binary, i * size / LOOKUPS / 2, 0}, input);
    binary_problem(binary);
}
