/* The code symbols of an ELF image. Their names stay in the image. */
#pragma once

#include "host/object/image.h"
#include "host/object/symbols.h"

void elf_symbols_add_symtab(SymbolTable *table, const Image *image);
void elf_symbols_add_dynsym(SymbolTable *table, const Image *image);
