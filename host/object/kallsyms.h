/* The text of /proc/kallsyms: "ADDRESS TYPE NAME [MODULE]" on each line, in any order. The owner
 * locks. */
#pragma once

#include "host/object/symbols.h"

typedef struct Kallsyms Kallsyms;

Kallsyms *kallsyms_new(GBytes *text);
void kallsyms_free(Kallsyms *kallsyms);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Kallsyms, kallsyms_free)

/* Whether any line was a symbol, and whether any of them had an address. */
bool kallsyms_has_symbols(const Kallsyms *kallsyms);
bool kallsyms_has_addresses(const Kallsyms *kallsyms);

/* The address of a function or marker of the kernel proper, or zero. */
uint64_t kallsyms_address_of(Kallsyms *kallsyms, const char *name);

bool kallsyms_find(Kallsyms *kallsyms, uint64_t address, Symbol *symbol);

/* The functions of one module, or NULL. `name` is as module_name gives it. */
SymbolTable *kallsyms_module(Kallsyms *kallsyms, const char *name);
