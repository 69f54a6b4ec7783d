/* What a recording's mappings hold. A Code is a part of a binary; the many processes that map the
 * same part share one. */
#pragma once

#include "host/analyze/space.h"
#include "host/object/binary.h"
#include "host/perfdata/record.h"
#include "host/perfdata/simpleperf.h"
#include "host/profile/intern.h"

/* The first codes stand for addresses that no mapping explains. */
enum {
    CODE_UNKNOWN,
    CODE_UNKNOWN_KERNEL,
    CODE_GUEST,
    CODE_GUEST_KERNEL,
    CODE_FIRST_MAPPED,
};

typedef struct {
    Binary *binary;
    const char *name; /* to show */
    bool is_kernel;
    bool is_executable;
    bool uses_addresses;           /* as its offsets */
    uint64_t start, length, pgoff; /* of its first mapping */
    const EmbeddedFile *embedded;
} Code;

/* The parts of a mapping record that tell codes apart. */
typedef struct {
    const char *path; /* interned */
    uint64_t start, pgoff;
    uint64_t inode, inode_generation;
    uint32_t pid, protection;
    Identity identity;
    uint16_t is_kernel;
    Code code;
} CatalogEntry;

typedef struct {
    const PerfFile *file;
    BinarySet *set;
    INTERN_TABLE(CatalogEntry) entries;
    GHashTable *with_symbols; /* each Binary that has been given its embedded symbols */
} Catalog;

Catalog *catalog_new(const PerfFile *file, const SymbolPaths *paths, GError **error);
void catalog_free(Catalog *catalog);

/* The path must be interned, and outlive the catalog. The mapping may come out empty. */
Mapping catalog_add_mmap(Catalog *catalog, const PerfMmap *mmap, bool is_kernel);

/* A function that the kernel made at run time, such as a BPF program. The path is its name. */
Mapping catalog_add_kernel_symbol(Catalog *catalog, const PerfMmap *mmap);

static inline const Code *catalog_code(const Catalog *catalog, uint32_t code)
{
    return &catalog->entries.at[code].code;
}

/* binary_link_address, helped by what the recording says of a file that is not here. */
uint64_t catalog_link_address(const Catalog *catalog, uint32_t index, uint64_t offset);

/* Gives the binary of a code that was hit the symbols that the recording carries for it. */
void catalog_load_embedded_symbols(Catalog *catalog, uint32_t index);

GPtrArray *catalog_list_binaries(Catalog *catalog);
