/* Usage: print_rules FILE < OFFSETS
 *
 * For each hexadecimal offset, prints where its unwind rule finds the caller, such as
 * "r13+16 cfa-4", or "none" if there is no table. */
#include <stdio.h>

#include "host/unwind/rule.h"

enum {
    MAX_LINE_LENGTH = 64
};

static void print_rule(const UnwindRule *rule)
{
    if (rule->kind != RULE_TABLE) {
        printf("none\n");
        return;
    }
    printf("r%d%+d", rule->cfa.base, rule->cfa.offset);
    for (size_t i = 0; i < rule->value_count; i++)
        if (rule_values(rule)[i].target == rule->return_register)
            printf(" cfa%+d", rule_values(rule)[i].offset);
    printf("\n");
}

int main(int argc, char **argv)
{
    g_autoptr(BinarySet) set =
        binary_set_new(&(SymbolPaths){.symfs = "/"}, &(BinaryOrigin){0}, NULL);
    if (argc != 2 || !set)
        return STATUS_USAGE;
    g_autofree UnwindRows *rows = unwind_rows_new();
    g_autoptr(UnwindRules) rules = unwind_rules_new(rows);
    Binary *binary = binary_set_get(set, &(BinaryKey){.path = argv[1]});
    for (char line[MAX_LINE_LENGTH]; fgets(line, sizeof line, stdin);)
        print_rule(unwind_rules_find(rules, binary, g_ascii_strtoull(line, NULL, 16)));
    return 0;
}
