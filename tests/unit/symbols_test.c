/* Symbol tables, kallsyms and demangling. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <inttypes.h>

#include "host/base/textfile.h"
#include "host/object/demangle.h"
#include "host/object/kallsyms.h"

static const char *name_at(SymbolTable *table, uint64_t address)
{
    Symbol symbol;
    return symbols_find(table, address, &symbol) ? symbol.name : "";
}

static void add(SymbolTable *table, uint64_t start, uint32_t size, SymbolBinding binding,
                const char *name)
{
    symbols_add(
        table,
        (SymbolEntry){.start = start, .name = name, .size = size, .binding = (uint8_t)binding});
}

static void aliases_are_chosen_as_perf_chooses(void **state G_GNUC_UNUSED)
{
    SymbolTable table = {0};
    add(&table, 0x400, 8, BINDING_GLOBAL, "first");
    add(&table, 0x400, 8, BINDING_GLOBAL, "later");
    add(&table, 0x100, 8, BINDING_WEAK, "weak");
    add(&table, 0x100, 8, BINDING_LOCAL, "__local");
    add(&table, 0x200, 8, BINDING_GLOBAL, "__libc_malloc");
    add(&table, 0x200, 8, BINDING_GLOBAL, "malloc");
    add(&table, 0x300, 8, BINDING_LOCAL, "short");
    add(&table, 0x300, 8, BINDING_LOCAL, "longest");
    assert_string_equal(name_at(&table, 0x100), "__local");
    assert_string_equal(name_at(&table, 0x207), "malloc");
    assert_string_equal(name_at(&table, 0x300), "longest");
    assert_string_equal(name_at(&table, 0x400), "first");
    symbols_clear(&table);
}

static void gaps_have_no_name_and_enclosing_symbols_go_on(void **state G_GNUC_UNUSED)
{
    SymbolTable table = {0};
    add(&table, 0x100, 0x100, BINDING_LOCAL, "outer");
    add(&table, 0x140, 0x10, BINDING_LOCAL, "nested");
    assert_string_equal(name_at(&table, 0xff), "");
    assert_string_equal(name_at(&table, 0x14f), "nested");
    assert_string_equal(name_at(&table, 0x150), "outer");
    assert_string_equal(name_at(&table, 0x200), "");
    symbols_clear(&table);
}

static void every_line_of_a_long_kallsyms_is_found_in_any_order(void **state G_GNUC_UNUSED)
{
    const uint64_t base = 0xffffffc0089ab000U;
    const uint64_t count = 3001; /* a prime, so that any stride visits all */
    const uint64_t size = 0x1234;
    for (uint64_t stride = 1; stride < count; stride += count / 2) {
        GString *text = g_string_new(NULL);
        for (uint64_t i = 0; i < count; i++) {
            const uint64_t n = i * stride % count;
            g_string_append_printf(text, "%" PRIx64 " t alias\n%" PRIx64 " T f%" PRIu64 "\n",
                                   base + n * size, base + n * size, n);
        }
        g_autoptr(GBytes) bytes = g_string_free_to_bytes(text);
        g_autoptr(Kallsyms) kallsyms = kallsyms_new(bytes);
        Symbol symbol;
        assert_false(kallsyms_find(kallsyms, base - 1, &symbol));
        for (uint64_t n = 0; n + 1 < count; n++) {
            g_autofree char *name = g_strdup_printf("f%" PRIu64, n);
            assert_true(kallsyms_find(kallsyms, base + n * size + (n % 2) * (size - 1), &symbol));
            assert_string_equal(symbol.name, name);
            assert_int_equal(symbol.size, size);
        }
        assert_int_equal(kallsyms_address_of(kallsyms, "f2999"), base + 2999 * size);
    }
}

static void only_hexadecimal_digits_make_a_number(void **state G_GNUC_UNUSED)
{
    for (unsigned byte = '!'; byte <= UINT8_MAX; byte++) {
        char text[] = "0123456789abcdef x";
        text[2 + byte % 14] = (char)byte;
        Cursor line = cursor_over(text, strlen(text));
        const uint64_t value = textfile_take_hex(&line);
        assert_int_equal(line.failed, !g_ascii_isxdigit(byte));
        if (!line.failed)
            assert_int_equal(value, g_ascii_strtoull(text, NULL, 16));
    }
}

static void cxx_and_rust_names_are_demangled(void **state G_GNUC_UNUSED)
{
    static const char *const names[][2] = {
        {"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector<int, std::allocator<int> >::push_back"},
        {"_Znwm@@GLIBCXX_3.4", "operator new@@GLIBCXX_3.4"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
        {"_Z99cut", "_Z99cut"},
        {"i", "i"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *plain = demangle(names[i][0]);
        assert_string_equal(plain, names[i][1]);
    }
}

static void a_module_announced_twice_is_one_binary(void **state G_GNUC_UNUSED)
{
    g_autoptr(BinarySet) set = binary_set_new(&(SymbolPaths){0}, &(BinaryOrigin){0}, NULL);
    BinaryKey key = {.kind = BINARY_MODULE, .path = "[snd_hda]", .start = 0xbf000000};
    const Binary *first = binary_set_get(set, &key);
    key.path = "/lib/modules/6.1/snd-hda.ko.zst";
    assert_ptr_equal(binary_set_get(set, &key), first);
    key.start += 0x4000;
    assert_ptr_not_equal(binary_set_get(set, &key), first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aliases_are_chosen_as_perf_chooses),
        cmocka_unit_test(gaps_have_no_name_and_enclosing_symbols_go_on),
        cmocka_unit_test(every_line_of_a_long_kallsyms_is_found_in_any_order),
        cmocka_unit_test(only_hexadecimal_digits_make_a_number),
        cmocka_unit_test(cxx_and_rust_names_are_demangled),
        cmocka_unit_test(a_module_announced_twice_is_one_binary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
