/* Names for the kernel and its modules from a kallsyms. A kallsyms holds for one boot, so each
 * candidate must agree with the recording's mappings, and none is ever moved to fit. Safe from
 * several threads. */
#pragma once

#include "host/object/places.h"

typedef struct KernelNames KernelNames;

KernelNames *kernel_names_new(const Places *places);
void kernel_names_free(KernelNames *names);

/* Gives the kernel's mapping, which must outlive `names`. Only the first counts. */
void kernel_names_set_mapping(KernelNames *names, const BinaryKey *key);

/* `key` is the kernel's or a module's, and outlives `names`. */
bool kernel_names_cover(KernelNames *names, const BinaryKey *key);
bool kernel_names_find(KernelNames *names, const BinaryKey *key, uint64_t address, Symbol *symbol);

/* The kallsyms in use; NULL if there is none, or it lies in the recording. */
const char *kernel_names_path(KernelNames *names);

/* Why `key` is not covered, with the fix. For g_free. */
char *kernel_names_problem(KernelNames *names, const BinaryKey *key);
