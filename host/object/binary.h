/* A binary is whatever a recorded address can fall in: a program or library, the kernel, a module,
 * the vdso, or a process's JIT code. A BinarySet finds each one's files when they are first needed,
 * and accepts only those whose identity matches the recording.
 *
 * A place in a binary is an `offset`: the file offset for files and the vdso (address - mapping
 * start + pgoff), and the run-time address for the kernel, modules and JIT code.
 *
 * Everything here may be called from several threads. Strings live as long as the set. */
#pragma once

#include <stdint.h>

#include "host/base/arch.h"
#include "host/base/error.h"
#include "proto/identity.h"

/* Where the user said to look. Any field may be NULL. */
typedef struct {
    const char *symfs;
    char **symdirs;
    const char *kallsyms;
    const char *vmlinux;
} SymbolPaths;

/* What the recording says of itself. Any pointer may be NULL. */
typedef struct {
    Arch arch;
    const char *recording_id;  /* ours only: see symfs_jit_path */
    const char *kernel_id;     /* ours only: see symfs_kernel_path */
    GBytes *embedded_kallsyms; /* simpleperf's */
    /* Where a recording has no identity, these and the key's inode tell whether this machine's own
     * files are the ones that ran. */
    const char *hostname;
    const char *os_release;
    int64_t finished_at; /* microseconds since 1970: the file's mtime, or now for a live pipe */
} BinaryOrigin;

typedef enum {
    BINARY_FILE,
    BINARY_VDSO,
    BINARY_KERNEL,
    BINARY_MODULE,
    BINARY_JIT,    /* anonymous executable memory */
    BINARY_OPAQUE, /* nothing can name it: [vectors], a guest's kernel */
} BinaryKind;

/* What a mapping record, with the recording's build id table, says of a binary. */
typedef struct {
    BinaryKind kind;
    /* A device path; "[kernel.kallsyms]"; "[module]" or a .ko path; "/tmp/perf-PID.map" for JIT. */
    const char *path;
    Identity identity;
    uint64_t start, length, pgoff; /* the mapping: picks an APK's member, and places the kernel */
    const char *reference_symbol;  /* kernel: the symbol whose address is pgoff */
    uint32_t pid;                  /* JIT */
    uint64_t inode, inode_generation; /* from an MMAP2 record without an identity; else zero */
} BinaryKey;

typedef struct {
    const char *name; /* demangled */
    uint64_t start;   /* as an offset */
    uint64_t size;
} Symbol;

typedef struct {
    const char *function; /* demangled; NULL if unknown */
    const char *file;     /* NULL if unknown */
    uint32_t line;
} SourceFrame;

typedef struct BinarySet BinarySet;
typedef struct Binary Binary;

/* Fails with STATUS_USAGE if one of `paths` does not exist. */
BinarySet *binary_set_new(const SymbolPaths *paths, const BinaryOrigin *origin, GError **error);
void binary_set_free(BinarySet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BinarySet, binary_set_free)

/* The same Binary for every mapping of the same code. Opens no file, but to look inside an APK. */
Binary *binary_set_get(BinarySet *set, const BinaryKey *key);

/* Adds a symbol that the recording itself carries, before the first lookup. `start` is an offset.
 */
void binary_add_recorded_symbol(Binary *binary, uint64_t start, uint64_t size, const char *name);

/* The key that first named it. */
const BinaryKey *binary_key(const Binary *binary);

/* The name to show: the key's path, or "base.apk!/lib/..." for an APK's member. */
const char *binary_name(Binary *binary);

bool binary_find_symbol(Binary *binary, uint64_t offset, Symbol *symbol);

/* The address that addr2line and objdump use for `offset`; `offset` itself without a file, and for
 * kernel code that kallsyms names, unless there is a --symdir. */
uint64_t binary_link_address(Binary *binary, uint64_t offset);

/* That of the first loaded segment; zero without a file. */
uint64_t binary_link_base(Binary *binary);

/* Fills `frames` innermost first: inlined functions, then the one that holds them. Returns how
 * many, which is zero without line tables. A capacity of one asks for the innermost line alone,
 * which is faster. */
size_t binary_find_source(Binary *binary, uint64_t offset, SourceFrame *frames, size_t capacity);

/* The bytes from `offset` to the end of their segment, or NULL. */
const uint8_t *binary_code(Binary *binary, uint64_t offset, size_t *size);

/* The file on this machine that serves it, or NULL. */
const char *binary_local_path(Binary *binary);

/* Why it has no names, or few: the cause and then the fix. NULL if nothing is wrong. */
const char *binary_problem(Binary *binary);
