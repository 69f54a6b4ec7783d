#include "host/object/disassembler.h"

#include <capstone.h>
#include <dlfcn.h>
#include <inttypes.h>

#include "host/object/files.h"

/* Linking it would add 2 ms of relocations to every start. */
#define CAPSTONE_LIBRARY "libcapstone.so." G_STRINGIFY(CS_API_MAJOR)
#define CAPSTONE(decoder, function) ((__typeof__(&(function)))dlsym((decoder)->library, #function))

/* ARM files say what their bytes are with symbols named $ and one of these letters. */
typedef enum {
    BYTES_ARM = 'a',
    BYTES_DATA = 'd',
    BYTES_THUMB = 't',
    BYTES_ARM64 = 'x',
} BytesKind;

typedef struct {
    uint64_t address;
    BytesKind kind;
} Mark;

typedef struct {
    Binary *binary;
    Arch arch;
    uint64_t start, end; /* addresses */
    uint64_t bias;       /* offset - address */
    const uint8_t *code;
    GArray *marks; /* Mark, sorted; the first is at `start` */
    void *library;
    csh handle;
    GArray *instructions;
} Decoder;

static void add_marks(Decoder *decoder, const Image *image, const char *table_name)
{
    const Section *table = image ? image_section(image, table_name) : NULL;
    Elf_Data *symbols = table ? elf_getdata(table->handle, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        if (symbol.st_shndx >= image->section_count)
            continue;
        const GElf_Shdr *section = &image->sections[symbol.st_shndx].header;
        const uint64_t address =
            symbol.st_value + (image->header.e_type == ET_REL ? section->sh_addr : 0);
        if (!(section->sh_flags & SHF_EXECINSTR) || address < decoder->start ||
            address >= decoder->end)
            continue;
        const char *name = elf_strptr(image->elf, table->header.sh_link, symbol.st_name);
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && address == decoder->start + 1)
            g_array_index(decoder->marks, Mark, 0).kind = BYTES_THUMB;
        else if (name && name[0] == '$' && name[1] && strchr("adtx", name[1]))
            g_array_append_vals(decoder->marks, &(Mark){address, (BytesKind)name[1]}, 1);
    }
}

static int compare_marks(const void *a, const void *b)
{
    const Mark *first = a;
    const Mark *second = b;
    return (first->address > second->address) - (first->address < second->address);
}

static void read_files(Decoder *decoder)
{
    g_array_append_vals(decoder->marks, &(Mark){decoder->start, BYTES_ARM}, 1);
    if (binary_key(decoder->binary)->kind == BINARY_JIT)
        return;
    BinaryFiles *files = binary_lock_files(decoder->binary);
    decoder->arch = files_code(files)->arch;
    if (decoder->arch == ARCH_ARM || decoder->arch == ARCH_ARM64) {
        const Image *full = files_with_symbols(files);
        add_marks(decoder, full ? full : files_mini_debug(files), ".symtab");
        add_marks(decoder, files_code(files), ".dynsym");
    }
    binary_unlock_files(decoder->binary);
    g_array_sort(decoder->marks, compare_marks);
}

static bool open_capstone(Decoder *decoder, bool intel_syntax, GError **error)
{
    static const struct {
        cs_arch arch;
        cs_mode mode;
    } cpus[] = {
        [ARCH_X86] = {CS_ARCH_X86, CS_MODE_32},
        [ARCH_X86_64] = {CS_ARCH_X86, CS_MODE_64},
        [ARCH_ARM] = {CS_ARCH_ARM, CS_MODE_ARM},
        [ARCH_ARM64] = {CS_ARCH_ARM64, CS_MODE_ARM},
    };
    decoder->library = dlopen(CAPSTONE_LIBRARY, RTLD_LAZY | RTLD_NODELETE);
    if (!decoder->library)
        return FAIL(error, STATUS_FAILED, "%s; install Capstone", dlerror());
    if (decoder->arch == ARCH_UNKNOWN ||
        CAPSTONE(decoder, cs_open)(cpus[decoder->arch].arch, cpus[decoder->arch].mode,
                                   &decoder->handle) != CS_ERR_OK)
        return FAIL(error, STATUS_FAILED, "%s is for a CPU other than x86, arm64 and ARM",
                    binary_name(decoder->binary));
    CAPSTONE(decoder, cs_option)(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
    if (cpus[decoder->arch].arch == CS_ARCH_X86 && !intel_syntax)
        CAPSTONE(decoder, cs_option)(decoder->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    return true;
}

static void append_target(const Decoder *decoder, const cs_insn *instruction, GString *text)
{
    const cs_detail *detail = instruction->detail;
    /* A module's calls get their targets only when it is loaded. */
    if (!memchr(detail->groups, CS_GRP_BRANCH_RELATIVE, detail->groups_count) ||
        binary_key(decoder->binary)->kind == BINARY_MODULE)
        return;
    const char *last_operand = strrchr(text->str, ' ') + 1;
    const uint64_t target =
        g_ascii_strtoull(last_operand + (*last_operand == '#'), NULL, 0) + decoder->bias;
    Symbol symbol;
    if (!binary_find_symbol(decoder->binary, target, &symbol))
        return;
    g_string_append_printf(text, " <%s", symbol.name);
    if (target != symbol.start)
        g_string_append_printf(text, "+0x%" PRIx64, target - symbol.start);
    g_string_append_c(text, '>');
}

/* The length of an instruction that Capstone does not know, or of a piece of data. */
static size_t raw_length(const Decoder *decoder, BytesKind kind, const uint8_t *code, size_t left)
{
    enum {
        FIRST_WIDE_THUMB_BYTE = 0xe8
    };
    if (decoder->arch == ARCH_X86 || decoder->arch == ARCH_X86_64 || left < sizeof(uint16_t))
        return 1;
    const bool is_narrow = kind == BYTES_THUMB && code[1] < FIRST_WIDE_THUMB_BYTE;
    return is_narrow || left < sizeof(uint32_t) ? sizeof(uint16_t) : sizeof(uint32_t);
}

static void decode_span(Decoder *decoder, Mark mark, uint64_t end)
{
    if (decoder->arch == ARCH_ARM && mark.kind != BYTES_DATA) {
        const size_t mode = mark.kind == BYTES_THUMB ? CS_MODE_THUMB : CS_MODE_ARM;
        CAPSTONE(decoder, cs_option)(decoder->handle, CS_OPT_MODE, mode);
    }
    __typeof__(&cs_disasm_iter) decode = CAPSTONE(decoder, cs_disasm_iter);
    cs_insn *decoded = CAPSTONE(decoder, cs_malloc)(decoder->handle);
    for (uint64_t address = mark.address; address < end;) {
        const uint8_t *code = decoder->code + (address - decoder->start);
        size_t left = end - address;
        Instruction instruction = {address + decoder->bias, address, NULL};
        GString *text = g_string_new(NULL);
        if (mark.kind != BYTES_DATA && decode(decoder->handle, &code, &left, &address, decoded)) {
            g_string_printf(text, "%-7s %s", decoded->mnemonic, decoded->op_str);
            append_target(decoder, decoded, text);
        } else {
            const size_t length = raw_length(decoder, mark.kind, code, left);
            uint32_t value = 0;
            memcpy(&value, code, length);
            g_string_printf(text, "%-7s 0x%0*" PRIx32, mark.kind == BYTES_DATA ? ".data" : ".inst",
                            (int)(2 * length), value);
            address += length;
        }
        instruction.text = g_strchomp(g_string_free(text, FALSE));
        g_array_append_val(decoder->instructions, instruction);
    }
    CAPSTONE(decoder, cs_free)(decoded, 1);
}

static void instruction_clear(void *instruction)
{
    g_free(((Instruction *)instruction)->text);
}

GArray *disassemble(Binary *binary, const Symbol *function, const DisassemblerOptions *options,
                    GError **error)
{
    g_autoptr(GArray) instructions = g_array_new(FALSE, FALSE, sizeof(Instruction));
    g_array_set_clear_func(instructions, instruction_clear);
    size_t size = 0;
    const uint8_t *code = binary_code(binary, function->start, &size);
    if (!code)
        return g_steal_pointer(&instructions);
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(Mark));
    const uint64_t start = binary_link_address(binary, function->start);
    Decoder decoder = {.binary = binary,
                       .arch = options->arch,
                       .start = start,
                       .end = start + MIN(size, function->size),
                       .bias = function->start - start,
                       .code = code,
                       .marks = marks,
                       .instructions = instructions};
    read_files(&decoder);
    if (!open_capstone(&decoder, options->intel_syntax, error))
        return NULL;
    for (guint i = 0; i < marks->len; i++)
        decode_span(&decoder, g_array_index(marks, Mark, i),
                    i + 1 < marks->len ? g_array_index(marks, Mark, i + 1).address : decoder.end);
    CAPSTONE(&decoder, cs_close)(&decoder.handle);
    dlclose(decoder.library);
    return g_steal_pointer(&instructions);
}
