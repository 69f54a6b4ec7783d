/* PLT stubs have no symbols. Each jumps through a slot of the GOT, and the relocation of that slot
 * says where to. Reading the stub works for every linker's layout; counting stubs does not. */
#pragma once

#include "host/object/image.h"
#include "host/object/symbols.h"

typedef struct {
    uint64_t start, size;
    uint64_t slot;
} PltStub;

/* The PLT section that holds `address`, or NULL. */
const Section *plt_section_at(const Image *image, uint64_t address);

bool plt_find_stub(const Image *image, uint64_t address, PltStub *stub);

/* "target@plt" for g_free, or NULL. `symbols` name the resolvers of indirect functions. */
char *plt_stub_name(const Image *image, const PltStub *stub, SymbolTable *symbols);
