#include "host/object/files.h"

#include <elfutils/libdwelf.h>

#include "host/object/decompress.h"
#include "host/object/elf_symbols.h"
#include "host/object/plt.h"

/* An image that is looked for at most once. */
typedef struct {
    Image *image;
    bool was_sought;
} Slot;

struct BinaryFiles {
    Search search;
    const Apk *apk;
    const ApkMember *member;
    GPtrArray *images; /* owns those of the slots */
    Slot code, mini_debug, with_symbols, with_lines, with_debug_frame;
    Image *shared_dwarf;
    SymbolTable symbols;
    bool has_read_symbols;
    IntMap stub_names; /* a stub's start -> its name */
    SourceIndex *source;
    uint64_t bias; /* offset - address, where segments cannot tell */
    bool has_bias, was_bias_sought;
};

BinaryFiles *files_new(const Places *places, const BinaryKey *key, const Apk *apk,
                       const ApkMember *member)
{
    BinaryFiles *files = g_new0(BinaryFiles, 1);
    files->search = (Search){.places = places, .key = key, .identity = key->identity};
    files->apk = apk;
    files->member = member;
    files->images = g_ptr_array_new_with_free_func((GDestroyNotify)image_free);
    return files;
}

void files_free(BinaryFiles *files)
{
    if (!files)
        return;
    source_index_free(files->source);
    intmap_clear(&files->stub_names);
    symbols_clear(&files->symbols);
    g_ptr_array_unref(files->images);
    image_free(files->mini_debug.image);
    image_free(files->shared_dwarf);
    g_free(files->search.refusal);
    g_free(files);
}

static Image *fill_slot(BinaryFiles *files, Slot *slot, Image *image)
{
    if (image)
        g_ptr_array_add(files->images, image);
    *slot = (Slot){image, true};
    return image;
}

Image *files_code(BinaryFiles *files)
{
    if (files->code.was_sought)
        return files->code.image;
    Image *image =
        files->member ? apk_open_member(files->apk, files->member) : search_code(&files->search);
    if (image) {
        files->search.identity = image->identity;
        g_clear_pointer(&files->search.refusal, g_free);
    }
    return fill_slot(files, &files->code, image);
}

Image *files_mini_debug(BinaryFiles *files)
{
    const Image *code = files_code(files);
    if (!code || files->mini_debug.was_sought)
        return files->mini_debug.image;
    const Cursor packed = image_section_bytes(code, image_section(code, ".gnu_debugdata"));
    g_autoptr(GBytes) bytes = decompress(packed.at, cursor_left(&packed));
    files->mini_debug = (Slot){bytes ? image_new(bytes, code->path) : NULL, true};
    return files->mini_debug.image;
}

static Image *find_image(BinaryFiles *files, Slot *slot, bool (*is_useful)(const Image *))
{
    if (slot->was_sought)
        return slot->image;
    const Image *code = files_code(files);
    for (guint i = 0; i < files->images->len; i++) {
        if (is_useful(files->images->pdata[i])) {
            *slot = (Slot){files->images->pdata[i], true};
            return slot->image;
        }
    }
    return fill_slot(files, slot, search_debug_file(&files->search, code, is_useful));
}

Image *files_with_symbols(BinaryFiles *files)
{
    return find_image(files, &files->with_symbols, image_has_symbols);
}

Image *files_with_debug_frame(BinaryFiles *files)
{
    return find_image(files, &files->with_debug_frame, image_has_debug_frame);
}

Image *files_any(BinaryFiles *files)
{
    return files_code(files) ? files_code(files) : files_with_symbols(files);
}

static SymbolTable *symbols_of(BinaryFiles *files)
{
    if (files->has_read_symbols)
        return &files->symbols;
    files->has_read_symbols = true;
    const Image *full = files_with_symbols(files);
    if (!full)
        full = files_mini_debug(files);
    if (full)
        elf_symbols_add_symtab(&files->symbols, full);
    if (files_code(files))
        elf_symbols_add_dynsym(&files->symbols, files_code(files));
    return &files->symbols;
}

/* A debug file keeps the addresses and sizes of segments, but not their offsets. The mapping gives
 * the offset of the segment that it has the size of, in pages of some size. */
static bool find_debug_file_bias(const Image *image, const BinaryKey *key, uint64_t *bias)
{
    static const uint64_t page_sizes[] = {4096, 16384, 65536};
    const GElf_Phdr *first = image_segment(image, PT_LOAD);
    if (first && first->p_flags & PF_X && key->pgoff == 0) {
        *bias = -(first->p_vaddr - first->p_vaddr % page_sizes[0]);
        return true;
    }
    unsigned matches = 0;
    for (size_t i = 0; i < image->segment_count; i++) {
        const GElf_Phdr *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        for (size_t size = 0; size < G_N_ELEMENTS(page_sizes); size++) {
            const uint64_t in_page = page_sizes[size] - 1;
            const uint64_t start = segment->p_vaddr & ~in_page;
            const uint64_t end = (segment->p_vaddr + segment->p_memsz + in_page) & ~in_page;
            if (end - start == key->length) {
                *bias = key->pgoff - start;
                matches++;
                break;
            }
        }
    }
    return matches == 1;
}

static bool find_bias(BinaryFiles *files)
{
    const BinaryKey *key = files->search.key;
    if (!files_any(files))
        return false;
    if (key->kind == BINARY_MODULE) {
        files->bias = key->start;
        return true;
    }
    if (key->kind != BINARY_KERNEL)
        return find_debug_file_bias(files_any(files), key, &files->bias);
    /* KASLR moves the whole kernel, and the recording says where one symbol went. */
    const uint64_t reference =
        key->reference_symbol ? symbols_start_of(symbols_of(files), key->reference_symbol) : 0;
    files->bias = key->pgoff - reference;
    return reference && key->pgoff;
}

uint64_t files_code_offset(const BinaryFiles *files)
{
    return files->member ? files->member->offset : 0;
}

bool files_address(BinaryFiles *files, uint64_t offset, uint64_t *address)
{
    const BinaryKind kind = files->search.key->kind;
    if (kind == BINARY_JIT || kind == BINARY_OPAQUE)
        return false;
    if ((kind == BINARY_FILE || kind == BINARY_VDSO) && files_code(files))
        return image_offset_to_address(files_code(files), offset - files_code_offset(files),
                                       address);
    if (!files->was_bias_sought)
        files->has_bias = find_bias(files);
    files->was_bias_sought = true;
    *address = offset - files->bias;
    return files->has_bias;
}

static bool find_stub(BinaryFiles *files, uint64_t address, Symbol *symbol)
{
    const Image *code = files_code(files);
    PltStub stub;
    if (!code || !plt_find_stub(code, address, &stub))
        return false;
    const char *name = (const char *)(uintptr_t)intmap_get(&files->stub_names, stub.start);
    if (!name) {
        g_autofree char *text = plt_stub_name(code, &stub, symbols_of(files));
        name = symbols_keep_string(&files->symbols, text ? text : "");
        intmap_put(&files->stub_names, stub.start, (uintptr_t)name);
    }
    *symbol = (Symbol){name, stub.start, stub.size};
    return name[0] != '\0';
}

/* A signal handler returns to the very start of a function, and a return address is looked up less
 * one. C libraries leave a gap there for that reason. */
static bool find_signal_return(BinaryFiles *files, uint64_t address, Symbol *symbol)
{
    static const char *const names[] = {"__restore_rt", "__kernel_rt_sigreturn",
                                        "__default_sa_restorer", "__default_rt_sa_restorer", NULL};
    if (!symbols_find(symbols_of(files), address + 1, symbol) ||
        !g_strv_contains(names, symbol->name))
        return false;
    symbol->start--;
    symbol->size++;
    return true;
}

bool files_find_symbol(BinaryFiles *files, uint64_t address, Symbol *symbol)
{
    return symbols_find(symbols_of(files), address, symbol) || find_stub(files, address, symbol) ||
           find_signal_return(files, address, symbol);
}

static bool has_any_dwarf(const Image *image)
{
    return image_section(image, ".debug_str") || image_section(image, ".debug_info");
}

/* dwz moves what several debug files have in common to one that they name by build id. */
static void attach_shared_dwarf(BinaryFiles *files, const Image *image, Dwarf *dwarf)
{
    Cursor link = image_section_bytes(image, image_section(image, ".gnu_debugaltlink"));
    BinaryKey key = {.kind = BINARY_FILE, .path = cursor_string(&link)};
    if (!cursor_left(&link))
        return;
    key.identity = identity_from_build_id(link.at, cursor_left(&link));
    Search search = {.places = files->search.places, .key = &key, .identity = key.identity};
    files->shared_dwarf = search_debug_file(&search, NULL, has_any_dwarf);
    g_free(search.refusal);
    if (files->shared_dwarf && image_dwarf(files->shared_dwarf))
        dwarf_setalt(dwarf, image_dwarf(files->shared_dwarf));
}

Image *files_with_lines(BinaryFiles *files)
{
    const bool was_sought = files->with_lines.was_sought;
    Image *image = find_image(files, &files->with_lines, image_has_lines);
    if (!was_sought && image && image_dwarf(image))
        attach_shared_dwarf(files, image, image_dwarf(image));
    return image;
}

Image *files_shared_dwarf(BinaryFiles *files)
{
    return files_with_lines(files) ? files->shared_dwarf : NULL;
}

size_t files_find_source(BinaryFiles *files, uint64_t address, SourceFrame *frames, size_t capacity)
{
    if (!files->source) {
        Image *image = files_with_lines(files);
        if (!image || !image_dwarf(image))
            return 0;
        files->source = source_index_new(image_dwarf(image), image->header.e_type == ET_REL);
    }
    const size_t count = source_index_find(files->source, address, frames, capacity);
    Symbol symbol;
    if (count && !frames[count - 1].function && files_find_symbol(files, address, &symbol))
        frames[count - 1].function = symbol.name;
    return count;
}

const char *files_refusal(const BinaryFiles *files)
{
    return files->search.refusal;
}

static char *explain_missing_file(const BinaryFiles *files)
{
    const Identity *identity = &files->search.key->identity;
    const char *refusal = files_refusal(files);
    if (identity->kind == IDENTITY_UNKNOWN)
        return g_strdup("it was replaced or deleted before it could be identified; record again "
                        "while the file is in place");
    if (identity->kind == IDENTITY_NONE)
        return g_strdup_printf("%s; pass --symfs with a copy of the recorded machine's files",
                               refusal ? refusal : "its file is not on this machine");
    const char *fix = "run `devprof pull-symbols -i RECORDING`, or pass --symdir with that build";
    if (refusal)
        return g_strdup_printf("%s; %s", refusal, fix);
    return g_strdup_printf("no file here has %s %s; %s",
                           identity->kind == IDENTITY_BUILD_ID ? "build id" : "content",
                           places_build_id_text(identity).text, fix);
}

char *files_problem(BinaryFiles *files)
{
    if (!files_any(files))
        return explain_missing_file(files);
    uint64_t address = 0;
    if (!files_code(files) && !files_address(files, files->search.key->pgoff, &address))
        return g_strdup("only its debug file is here, which does not show how it was mapped; add "
                        "the file itself to --symdir");
    if (files_with_symbols(files) || files_mini_debug(files) ||
        files->search.key->kind == BINARY_VDSO)
        return NULL;
    const char *refusal = files_refusal(files);
    const char *fix = files->search.identity.kind == IDENTITY_BUILD_ID
                          ? "pass --symdir with the unstripped build or its debug file"
                          : "link it with --build-id, then pass --symdir with the unstripped build";
    return g_strdup_printf("it is stripped%s%s; %s", refusal ? ", and " : "",
                           refusal ? refusal : "", fix);
}
