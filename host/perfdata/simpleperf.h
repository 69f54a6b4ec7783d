/* What simpleperf adds to perf.data: its meta information, and the symbols that samples hit. */
#pragma once

#include "host/perfdata/file.h"

enum {
    /* In a mapping's protection: code from the JIT compiler, with symbols at run-time addresses. */
    SIMPLEPERF_PROT_JIT = 0x4000
};

typedef enum {
    EMBEDDED_KERNEL,
    EMBEDDED_MODULE,
    EMBEDDED_ELF,
    EMBEDDED_DEX,
    EMBEDDED_SYMBOL_MAP,
} EmbeddedKind;

typedef struct {
    uint64_t address;
    uint64_t size;
    const char *name; /* mangled */
} EmbeddedSymbol;

typedef struct {
    const char *path;
    uint32_t kind;        /* EmbeddedKind */
    uint64_t min_address; /* where the code starts */
    bool has_min_offset;  /* early versions omit it */
    uint64_t min_offset;  /* the offset of min_address in the file, or in a module's memory */
    GArray *symbols;      /* EmbeddedSymbol */
} EmbeddedFile;

void embedded_file_free(void *embedded);

void simpleperf_read_features(PerfFile *file);

/* NULL if the key is absent. */
const char *simpleperf_meta(const PerfFile *file, const char *key);

/* For g_free; NULL if the file does not list the event. */
char *simpleperf_event_name(const PerfFile *file, const struct perf_event_attr *attr);
