/* The ELF files of one binary, and what is read from them. A stripped file and its debug file
 * complement each other, and each is looked for only when something is needed from it.
 *
 * An `address` is one of the files' own, as objdump shows it. The owner locks. */
#pragma once

#include "host/object/search.h"
#include "host/object/source.h"
#include "host/object/symbols.h"

typedef struct BinaryFiles BinaryFiles;

/* `member` of `apk` holds the code, unless both are NULL. All must outlive the result. */
BinaryFiles *files_new(const Places *places, const BinaryKey *key, const Apk *apk,
                       const ApkMember *member);
void files_free(BinaryFiles *files);

/* Each may be NULL: the file with the code, the one inside its .gnu_debugdata, the one with a full
 * table of symbols, the one with .debug_frame, and any of them. */
Image *files_code(BinaryFiles *files);
Image *files_mini_debug(BinaryFiles *files);
Image *files_with_symbols(BinaryFiles *files);
Image *files_with_debug_frame(BinaryFiles *files);
Image *files_any(BinaryFiles *files);

/* The one with line tables, and the one that dwz made it share; each may be NULL. */
Image *files_with_lines(BinaryFiles *files);
Image *files_shared_dwarf(BinaryFiles *files);

/* Where the code starts in the file that was mapped, which may be an APK. */
uint64_t files_code_offset(const BinaryFiles *files);

/* False if there is no file, or nothing of it at `offset`. */
bool files_address(BinaryFiles *files, uint64_t offset, uint64_t *address);

bool files_find_symbol(BinaryFiles *files, uint64_t address, Symbol *symbol);
size_t files_find_source(BinaryFiles *files, uint64_t address, SourceFrame *frames,
                         size_t capacity);

/* Why a file that looked right was refused, or NULL. */
const char *files_refusal(const BinaryFiles *files);

/* As binary_problem, for g_free. */
char *files_problem(BinaryFiles *files);

/* For the unwinder, which reads the files of a binary under its lock. */
BinaryFiles *binary_lock_files(Binary *binary);
void binary_unlock_files(Binary *binary);
