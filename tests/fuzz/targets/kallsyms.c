/* The text of a kallsyms, in which each line's own address is then looked up. */
#include "host/object/kallsyms.h"
#include "host/base/textfile.h"
#include "tests/fuzz/harness.h"

static void check_symbol(const Symbol *symbol, uint64_t address)
{
    g_assert_true(address - symbol->start < symbol->size);
    fputs(symbol->name, fuzz_output());
}

void fuzz_kallsyms(Cursor input)
{
    g_autoptr(GBytes) text = g_bytes_new_static(input.at, cursor_left(&input));
    g_autoptr(Kallsyms) kallsyms = kallsyms_new(text);
    SymbolTable *module = kallsyms_module(kallsyms, "loop");
    for (Cursor line; textfile_next_line(&input, &line);) {
        const uint64_t address = textfile_take_hex(&line) + cursor_left(&line) % 2;
        Symbol symbol;
        if (kallsyms_find(kallsyms, address, &symbol))
            check_symbol(&symbol, address);
        if (module && symbols_find(module, address, &symbol))
            check_symbol(&symbol, address);
    }
    kallsyms_address_of(kallsyms, "schedule");
}
