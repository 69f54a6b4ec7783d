#include "host/object/plt.h"

#include "host/object/arm_immediate.h"
#include "host/object/demangle.h"

enum {
    X86_STUB_SIZE = 16,
    X86_SHORT_STUB_SIZE = 8,
    X86_JUMP_INDIRECT = 0x25ff,
    X86_JUMP_FROM_EBX = 0xa3ff,
    INSTRUCTION_SIZE = 4,
    ARM64_MAX_STUB_SIZE = 24,
    ARM_PC_BIAS = 8,
};

const Section *plt_section_at(const Image *image, uint64_t address)
{
    const Section *section = image_section_at(image, address);
    if (!section || image->header.e_type == ET_REL)
        return NULL;
    const bool is_plt = g_str_has_prefix(section->name, ".plt") || !strcmp(section->name, ".iplt");
    return is_plt ? section : NULL;
}

static void skip_bytes(Cursor *code, const char *bytes)
{
    if (cursor_left(code) >= strlen(bytes) && memcmp(code->at, bytes, strlen(bytes)) == 0)
        cursor_take(code, strlen(bytes));
}

/* [endbr] [bnd] jmp *slot */
static bool decode_x86(const Image *image, const Section *section, uint64_t address, PltStub *stub)
{
    /* The stubs of a static program have no stated size, and are short unless they have endbr. */
    Cursor first = image_section_bytes(image, section);
    const bool is_short = section->header.sh_entsize == X86_SHORT_STUB_SIZE ||
                          cursor_u16(&first) == X86_JUMP_INDIRECT;
    const bool is_lld_iplt = strcmp(section->name, ".iplt") == 0;
    stub->size = is_short && !is_lld_iplt ? X86_SHORT_STUB_SIZE : X86_STUB_SIZE;
    stub->start = address - (address - section->header.sh_addr) % stub->size;
    Cursor code = image_bytes_at(image, stub->start);
    const uint8_t *start = code.at;
    skip_bytes(&code, image->arch == ARCH_X86 ? "\xf3\x0f\x1e\xfb" : "\xf3\x0f\x1e\xfa");
    skip_bytes(&code, "\xf2");
    const uint16_t opcode = cursor_u16(&code);
    stub->slot = (uint64_t)(int32_t)cursor_u32(&code);
    if (image->arch == ARCH_X86_64) {
        stub->slot += stub->start + (uint64_t)(code.at - start);
        return opcode == X86_JUMP_INDIRECT;
    }
    const Section *got = image_section(image, ".got.plt");
    if (opcode != X86_JUMP_FROM_EBX || !got)
        return opcode == X86_JUMP_INDIRECT;
    stub->slot += got->header.sh_addr;
    return true;
}

/* [bti c]; adrp x16, page; ldr x17, [x16, #offset]; add; [autia1716]; br x17 */
static bool decode_arm64(Cursor code, PltStub *stub)
{
    const uint32_t bti_c = 0xd503245f;
    const uint32_t br_x17 = 0xd61f0220;
    const uint8_t *start = code.at;
    uint32_t adrp = cursor_u32(&code);
    if (adrp == bti_c)
        adrp = cursor_u32(&code);
    const uint32_t ldr = cursor_u32(&code);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
        return false;
    const int32_t pages = (int32_t)((adrp >> 5 & 0x7ffff) << 13 | (adrp >> 29 & 3) << 11) >> 11;
    const uint64_t adrp_address = stub->start + (uint64_t)(code.at - start) - 2 * sizeof adrp;
    stub->slot = (adrp_address & ~0xfffULL) + ((uint64_t)pages << 12) + (ldr >> 10 & 0xfff) * 8ULL;
    cursor_u32(&code);
    if (cursor_u32(&code) != br_x17)
        cursor_u32(&code);
    stub->size = (uint64_t)(code.at - start);
    return !code.failed;
}

/* add ip, pc, #a; add ip, ip, #b (once or twice); ldr pc, [ip, #c]! */
static bool decode_arm(Cursor code, PltStub *stub)
{
    const uint32_t opcode_mask = 0xfffff000;
    const uint8_t *start = code.at;
    uint32_t instruction = cursor_u32(&code);
    if ((instruction & opcode_mask) != 0xe28fc000)
        return false;
    uint32_t slot = (uint32_t)stub->start + ARM_PC_BIAS;
    do {
        slot += arm_immediate(instruction);
        instruction = cursor_u32(&code);
    } while ((instruction & opcode_mask) == 0xe28cc000);
    stub->slot = slot + (instruction & ~opcode_mask);
    stub->size = (uint64_t)(code.at - start);
    return (instruction & opcode_mask) == 0xe5bcf000;
}

/* ARM stubs vary in size, so this looks back for the earliest start that still holds `address`. */
static bool search_stub(const Image *image, uint64_t address, PltStub *stub)
{
    const uint64_t last = address - address % INSTRUCTION_SIZE;
    for (uint64_t back = ARM64_MAX_STUB_SIZE; back > 0; back -= INSTRUCTION_SIZE) {
        stub->start = last + INSTRUCTION_SIZE - back;
        const Cursor code = image_bytes_at(image, stub->start);
        const bool decoded =
            image->arch == ARCH_ARM64 ? decode_arm64(code, stub) : decode_arm(code, stub);
        if (decoded && address - stub->start < stub->size)
            return true;
    }
    return false;
}

bool plt_find_stub(const Image *image, uint64_t address, PltStub *stub)
{
    const Section *section = plt_section_at(image, address);
    if (!section || image->arch == ARCH_UNKNOWN)
        return false;
    if (image->arch == ARCH_X86 || image->arch == ARCH_X86_64)
        return decode_x86(image, section, address, stub);
    return search_stub(image, address, stub);
}

static const char *target_name(const Image *image, const Section *relocations,
                               const GElf_Rela *relocation, SymbolTable *symbols)
{
    if (GELF_R_SYM(relocation->r_info) == STN_UNDEF) {
        Symbol resolver;
        const uint64_t address = (uint64_t)relocation->r_addend;
        const bool found = symbols_find(symbols, address, &resolver) && resolver.start == address;
        return found ? resolver.name : NULL;
    }
    if (relocations->header.sh_link >= image->section_count)
        return NULL;
    const Section *table = &image->sections[relocations->header.sh_link];
    GElf_Sym symbol;
    if (!gelf_getsym(elf_getdata(table->handle, NULL), (int)GELF_R_SYM(relocation->r_info),
                     &symbol))
        return NULL;
    return elf_strptr(image->elf, table->header.sh_link, symbol.st_name);
}

char *plt_stub_name(const Image *image, const PltStub *stub, SymbolTable *symbols)
{
    /* Backwards, since the PLT's own relocations follow the far more numerous others. */
    for (size_t i = image->section_count; i-- > 0;) {
        const Section *section = &image->sections[i];
        GElf_Rela relocation;
        for (int index = 0; image_relocation(section, index, &relocation); index++) {
            if (relocation.r_offset != stub->slot)
                continue;
            const char *target = target_name(image, section, &relocation, symbols);
            g_autofree char *plain = target ? demangle(target) : NULL;
            return plain ? g_strconcat(plain, "@plt", NULL) : NULL;
        }
    }
    return NULL;
}
