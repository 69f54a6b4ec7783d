#include "host/object/binary_private.h"

enum {
    SPIN_MICROSECONDS = 50
};

/* A lookup holds the lock for about a microsecond, far less than it takes to sleep and wake. */
static GMutexLocker *lock_soon(GMutex *lock)
{
    if (g_mutex_trylock(lock))
        return lock;
    const int64_t deadline = g_get_monotonic_time() + SPIN_MICROSECONDS;
    while (g_get_monotonic_time() < deadline)
        if (g_mutex_trylock(lock))
            return lock;
    return g_mutex_locker_new(lock);
}

#define HOLD_LOCK(binary) g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = lock_soon(&(binary)->lock)

struct Binary {
    BinarySet *set;
    BinaryKey key; /* owns its strings */
    char *name;
    GMutex lock; /* for all below */
    SymbolTable recorded;
    BinaryFiles *files;
    JitNames *jit;
    char *problem;
};

Binary *binary_new(BinarySet *set, const BinaryKey *key, const Apk *apk, const ApkMember *member)
{
    Binary *binary = g_new0(Binary, 1);
    binary->set = set;
    binary->key = *key;
    binary->key.path = g_strdup(key->path);
    binary->key.reference_symbol = g_strdup(key->reference_symbol);
    binary->name = member ? g_strconcat(key->path, "!/", member->name, NULL) : g_strdup(key->path);
    g_mutex_init(&binary->lock);
    binary->files = files_new(set->places, &binary->key, apk, member);
    return binary;
}

void binary_free(Binary *binary)
{
    jit_names_free(binary->jit);
    files_free(binary->files);
    symbols_clear(&binary->recorded);
    g_mutex_clear(&binary->lock);
    g_free((char *)binary->key.path);
    g_free((char *)binary->key.reference_symbol);
    g_free(binary->name);
    g_free(binary->problem);
    g_free(binary);
}

BinaryFiles *binary_lock_files(Binary *binary)
{
    lock_soon(&binary->lock);
    return binary->files;
}

void binary_unlock_files(Binary *binary)
{
    g_mutex_unlock(&binary->lock);
}

void binary_add_recorded_symbol(Binary *binary, uint64_t start, uint64_t size, const char *name)
{
    HOLD_LOCK(binary);
    symbols_add(&binary->recorded,
                (SymbolEntry){.start = start,
                              .name = symbols_keep_string(&binary->recorded, name),
                              .size = (uint32_t)MIN(size, UINT32_MAX)});
}

const BinaryKey *binary_key(const Binary *binary)
{
    return &binary->key;
}

const char *binary_name(Binary *binary)
{
    return binary->name;
}

static JitNames *jit_of(Binary *binary)
{
    if (!binary->jit)
        binary->jit = jit_names_new(binary->set->places, &binary->key,
                                    binary_set_jitdump_path(binary->set, binary->key.pid));
    return binary->jit;
}

static bool is_kernel_code(const Binary *binary)
{
    return binary->key.kind == BINARY_KERNEL || binary->key.kind == BINARY_MODULE;
}

/* kallsyms comes first, unless the user gave a vmlinux that fits. */
static bool uses_kallsyms(Binary *binary)
{
    uint64_t address = 0;
    if (binary->key.kind == BINARY_KERNEL && binary->set->places->paths.vmlinux &&
        files_address(binary->files, binary->key.start, &address))
        return false;
    return is_kernel_code(binary) && kernel_names_cover(binary->set->kernel, &binary->key);
}

bool binary_find_symbol(Binary *binary, uint64_t offset, Symbol *symbol)
{
    HOLD_LOCK(binary);
    if (symbols_find(&binary->recorded, offset, symbol))
        return true;
    if (binary->key.kind == BINARY_JIT)
        return jit_names_find(jit_of(binary), offset, symbol);
    if (uses_kallsyms(binary))
        return kernel_names_find(binary->set->kernel, &binary->key, offset, symbol);
    uint64_t address = 0;
    if (!files_address(binary->files, offset, &address) ||
        !files_find_symbol(binary->files, address, symbol))
        return false;
    symbol->start += offset - address;
    return true;
}

uint64_t binary_link_address(Binary *binary, uint64_t offset)
{
    HOLD_LOCK(binary);
    /* Finding a kernel's files can mean a long walk or download, too much for an address alone. */
    if (!binary->set->places->paths.symdirs && uses_kallsyms(binary))
        return offset;
    uint64_t address = 0;
    return files_address(binary->files, offset, &address) ? address : offset;
}

uint64_t binary_link_base(Binary *binary)
{
    HOLD_LOCK(binary);
    const Image *code = uses_kallsyms(binary) ? NULL : files_code(binary->files);
    const GElf_Phdr *first = code ? image_segment(code, PT_LOAD) : NULL;
    return first ? first->p_vaddr : 0;
}

size_t binary_find_source(Binary *binary, uint64_t offset, SourceFrame *frames, size_t capacity)
{
    HOLD_LOCK(binary);
    uint64_t address = 0;
    if (!files_address(binary->files, offset, &address))
        return 0;
    return files_find_source(binary->files, address, frames, capacity);
}

const uint8_t *binary_code(Binary *binary, uint64_t offset, size_t *size)
{
    HOLD_LOCK(binary);
    if (binary->key.kind == BINARY_JIT)
        return jit_names_code(jit_of(binary), offset, size);
    uint64_t address = 0;
    if (!files_address(binary->files, offset, &address) || !files_code(binary->files))
        return NULL;
    const Cursor code = image_bytes_at(files_code(binary->files), address);
    *size = cursor_left(&code);
    return *size ? code.at : NULL;
}

const char *binary_local_path(Binary *binary)
{
    HOLD_LOCK(binary);
    if (binary->key.kind == BINARY_JIT || binary->key.kind == BINARY_OPAQUE)
        return NULL;
    const Image *image = files_with_symbols(binary->files);
    if (!image)
        image = files_code(binary->files);
    return image ? image->path : NULL;
}

static char *explain_kernel_code(Binary *binary)
{
    uint64_t address = 0;
    const bool wants_file = binary->key.kind == BINARY_KERNEL && binary->set->places->paths.vmlinux;
    if (!wants_file && uses_kallsyms(binary))
        return NULL;
    if (files_address(binary->files, binary->key.start, &address) &&
        files_with_symbols(binary->files))
        return NULL;
    const char *refusal = files_refusal(binary->files);
    if (wants_file && refusal)
        return g_strdup_printf("%s; pass the vmlinux of the kernel that ran", refusal);
    if (wants_file)
        return g_strdup("the vmlinux is stripped, or the recording does not say where the kernel "
                        "was loaded; pass --kallsyms with a copy that root made during that boot");
    g_autofree char *problem = kernel_names_problem(binary->set->kernel, &binary->key);
    return refusal ? g_strconcat(refusal, ", and ", problem, NULL) : g_steal_pointer(&problem);
}

static char *explain(Binary *binary)
{
    if (binary->key.kind == BINARY_OPAQUE)
        return g_strdup("nothing describes this code; there is no way to name it");
    return is_kernel_code(binary) ? explain_kernel_code(binary) : files_problem(binary->files);
}

const char *binary_problem(Binary *binary)
{
    HOLD_LOCK(binary);
    if (binary->recorded.count)
        return NULL;
    if (binary->key.kind == BINARY_JIT)
        return jit_names_problem(jit_of(binary));
    if (!binary->problem)
        binary->problem = explain(binary);
    return binary->problem;
}
