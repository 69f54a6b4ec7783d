#include "host/unwind/exidx.h"

#include "host/unwind/arm_code.h"

enum {
    ENTRY_SIZE = 8,
    CANNOT_UNWIND = 1,
    MAX_PROGRAM_SIZE = 64,
    MAX_FRAME_SIZE = 1 << 28,
};

#define IS_COMPACT(word) ((word) >> 31)

typedef struct {
    uint8_t bytes[MAX_PROGRAM_SIZE];
    size_t size;
} Program;

/* The program moves a virtual stack pointer, which is kept as register `base` plus `offset`. */
typedef struct {
    RuleDraft *draft;
    unsigned base;
    int32_t offset;
    bool has_popped, has_popped_pc, failed;
} Unwinder;

/* The target of a 31-bit offset that is stored at `place`. */
static uint32_t resolve(uint64_t place, uint32_t word)
{
    return (uint32_t)place + (uint32_t)((int32_t)(word << 1) >> 1);
}

static uint32_t word_at(Cursor table, size_t offset)
{
    cursor_take(&table, offset);
    return cursor_u32(&table);
}

static void append_bytes(Program *program, uint32_t word, unsigned count)
{
    while (count-- > 0)
        program->bytes[program->size++] = (uint8_t)(word >> 8 * count);
}

/* `words` starts with the one that names the personality routine. */
static bool read_program(Cursor words, Program *program)
{
    uint32_t word = cursor_u32(&words);
    unsigned more_words = 0;
    if (!IS_COMPACT(word)) {
        /* The routines of gcc and clang share the layout that follows their address. */
        word = cursor_u32(&words);
        more_words = word >> 24;
        append_bytes(program, word, 3);
    } else if ((word >> 24 & 0xf) == 0) {
        append_bytes(program, word, 3);
    } else {
        more_words = word >> 16 & 0xff;
        append_bytes(program, word, 2);
    }
    if (more_words >= MAX_PROGRAM_SIZE / ARM_WORD_SIZE)
        return false;
    while (more_words-- > 0)
        append_bytes(program, cursor_u32(&words), ARM_WORD_SIZE);
    return !words.failed;
}

static void pop_registers(Unwinder *unwinder, unsigned mask)
{
    unwinder->failed |= mask == 0;
    unwinder->has_popped = true;
    unwinder->has_popped_pc |= mask >> ARM_PC & 1;
    for (unsigned number = 0; number <= ARM_PC; number++) {
        if (mask >> number & 1) {
            rule_set_saved(unwinder->draft, number, unwinder->offset);
            unwinder->offset += ARM_WORD_SIZE;
        }
    }
}

static void set_base(Unwinder *unwinder, unsigned number)
{
    /* After a pop, the rule would need two bases. Compilers never write that. */
    unwinder->failed |= unwinder->has_popped || number == ARM_SP || number == ARM_PC;
    unwinder->base = number;
    unwinder->offset = 0;
}

/* The size of the floating-point registers that `opcode` pops; negative if it is none such. */
static int32_t vector_size(uint8_t opcode, Cursor *program)
{
    switch (opcode) {
    case 0xb3:
        return (cursor_u8(program) % 16 + 1) * 8 + ARM_WORD_SIZE;
    case 0xb8 ... 0xbf:
        return (opcode % 8 + 1) * 8 + ARM_WORD_SIZE;
    case 0xc6:
    case 0xc8:
    case 0xc9:
        return (cursor_u8(program) % 16 + 1) * 8;
    case 0xc0 ... 0xc5:
    case 0xd0 ... 0xd7:
        return (opcode % 8 + 1) * 8;
    default:
        return -1;
    }
}

static void execute(Unwinder *unwinder, uint8_t opcode, Cursor *program)
{
    switch (opcode) {
    case 0x00 ... 0x3f:
        unwinder->offset += (opcode + 1) * ARM_WORD_SIZE;
        break;
    case 0x40 ... 0x7f:
        unwinder->offset -= (opcode - 0x40 + 1) * ARM_WORD_SIZE;
        break;
    case 0x80 ... 0x8f: /* any of r4 to r15 */
        pop_registers(unwinder, ((opcode & 0xfU) << 8 | cursor_u8(program)) << 4);
        break;
    case 0x90 ... 0x9f:
        set_base(unwinder, opcode & 0xfU);
        break;
    case 0xa0 ... 0xaf: /* r4 and up, and perhaps lr */
        pop_registers(unwinder, ((2U << (opcode & 7)) - 1) << 4 | (opcode & 8 ? 1U << ARM_LR : 0));
        break;
    case 0xb0: /* the end */
        cursor_take(program, cursor_left(program));
        break;
    case 0xb1: /* any of r0 to r3 */
        pop_registers(unwinder, cursor_u8(program) & 0xfU);
        break;
    case 0xb2: {
        const uint64_t words = cursor_varint(program);
        unwinder->offset += 0x204 + (int32_t)MIN(words, MAX_FRAME_SIZE) * ARM_WORD_SIZE;
        break;
    }
    default: {
        const int32_t size = vector_size(opcode, program);
        unwinder->failed |= size < 0;
        unwinder->offset += size;
    }
    }
    unwinder->failed |= unwinder->offset > MAX_FRAME_SIZE;
}

static bool run(const Program *program, RuleDraft *draft)
{
    Unwinder unwinder = {.draft = draft, .base = ARM_SP};
    rule_start(draft, ARM_SP, 0, ARM_LR);
    Cursor rest = cursor_over(program->bytes, program->size);
    while (cursor_left(&rest) && !unwinder.failed)
        execute(&unwinder, cursor_u8(&rest), &rest);
    draft->rule.cfa.base = (uint8_t)unwinder.base;
    draft->rule.cfa.offset = unwinder.offset;
    draft->rule.return_register = unwinder.has_popped_pc ? ARM_PC : ARM_LR;
    for (size_t i = 0; i < draft->rule.value_count; i++)
        draft->values[i].offset -= unwinder.offset;
    return !unwinder.failed && !rest.failed;
}

bool exidx_compile(const Image *image, uint64_t address, RuleDraft *draft)
{
    const GElf_Phdr *segment = image_segment(image, PT_ARM_EXIDX);
    if (image->arch != ARCH_ARM || !segment)
        return false;
    Cursor rest = image_bytes_at(image, segment->p_vaddr);
    const Cursor table = cursor_slice(&rest, segment->p_filesz);
    size_t low = 0;
    for (size_t high = cursor_left(&table) / ENTRY_SIZE; low < high;) {
        const size_t middle = low + (high - low) / 2;
        const size_t offset = middle * ENTRY_SIZE;
        if ((resolve(segment->p_vaddr + offset, word_at(table, offset)) & ~1U) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return false;
    const size_t entry = (low - 1) * ENTRY_SIZE;
    const uint64_t place = segment->p_vaddr + entry + ARM_WORD_SIZE;
    const uint32_t word = word_at(table, entry + ARM_WORD_SIZE);
    Program program = {0};
    return word != CANNOT_UNWIND &&
           read_program(image_bytes_at(image, IS_COMPACT(word) ? place : resolve(place, word)),
                        &program) &&
           run(&program, draft);
}

bool exidx_covers(const Image *image, uint64_t address)
{
    RuleDraft draft;
    return exidx_compile(image, address, &draft);
}
