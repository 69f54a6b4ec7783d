/* Chooses the source of the rule for an address, and keeps one copy of each distinct rule. */
#include "host/object/files.h"
#include "host/object/plt.h"
#include "host/unwind/arm_ahead.h"
#include "host/unwind/cfi.h"
#include "host/unwind/exidx.h"

enum {
    ENTRY_CODE_SIZE = 96,    /* more than any C library's _start takes */
    X86_LAZY_STUB_SIZE = 16, /* jmp *slot; push index; jmp to the first stub, which pushes too */
    X86_LAZY_PUSH_END = 11,
    X86_FIRST_PUSH_END = 6,
    USES_PER_TABLE = 64,
};

struct UnwindRules {
    GHashTable *distinct; /* of GBytes */
    /* An Image -> its EhFrame. libdw changes one as it reads it, so each thread has its
     * own, and most rules are compiled without the binary's lock. */
    GHashTable *eh_frames;
};

typedef struct {
    Dwarf_CFI *table; /* may be NULL */
    unsigned uses;
} EhFrame;

/* The address that needs a rule. */
typedef struct {
    BinaryFiles *files; /* only with the binary's lock */
    const Image *code;  /* may be NULL */
    Dwarf_CFI *eh_frame;
    const Cpu *cpu;
    uint64_t address;
    bool is_go;
} Site;

static void free_eh_frame(void *data)
{
    EhFrame *eh_frame = data;
    dwarf_cfi_end(eh_frame->table);
    g_free(eh_frame);
}

UnwindRules *unwind_rules_new(void)
{
    UnwindRules *rules = g_new(UnwindRules, 1);
    rules->eh_frames = g_hash_table_new_full(NULL, NULL, NULL, free_eh_frame);
    rules->distinct =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    return rules;
}

void unwind_rules_free(UnwindRules *rules)
{
    if (!rules)
        return;
    g_hash_table_unref(rules->distinct);
    g_hash_table_unref(rules->eh_frames);
    g_free(rules);
}

/* Before a function has done anything, but push `pushed_words` words. */
static void compile_function_start(const Cpu *cpu, int32_t pushed_words, RuleDraft *draft)
{
    const int32_t word_size = (int32_t)cpu->word_size;
    if (cpu->link != NO_REGISTER) {
        rule_start(draft, cpu->sp, pushed_words * word_size, cpu->link);
        return;
    }
    rule_start(draft, cpu->sp, (pushed_words + 1) * word_size, cpu->pc);
    rule_set_saved(draft, cpu->pc, -word_size);
}

static bool has_code_at(const Image *image, uint64_t address, const CodePattern *pattern)
{
    const Cursor code = image_bytes_at(image, address);
    return cursor_left(&code) >= pattern->size &&
           memcmp(code.at, pattern->bytes, pattern->size) == 0;
}

/* Known by its code, since tables for it are often missing or restore too little. The site is the
 * byte before it (a return address less one), its start, or its system call. */
static bool compile_signal_return(const Site *site, RuleDraft *draft)
{
    const Cpu *cpu = site->cpu;
    const Image *code = site->code;
    for (size_t i = 0; code && i < cpu->signal_return_count; i++) {
        const SignalReturn *known = &cpu->signal_returns[i];
        if (!has_code_at(code, site->address + 1, &known->code) &&
            !has_code_at(code, site->address, &known->code) &&
            !has_code_at(code, site->address - known->call_offset, &known->code))
            continue;
        rule_start(draft, cpu->sp, known->registers_offset, cpu->pc);
        draft->rule.is_signal_frame = true;
        for (size_t slot = 0; slot < cpu->signal_saved_count; slot++)
            rule_set_saved(draft, cpu->signal_saved[slot], (int32_t)(slot * cpu->word_size));
        return true;
    }
    return false;
}

static bool compile_debug_frame(const Site *site, Image *image, RuleDraft *draft)
{
    return image && cfi_compile(image_debug_frame(image), site->cpu, site->address, draft);
}

/* Only GNU ld for x86 writes tables for PLT stubs. */
static bool compile_plt_stub(const Site *site, RuleDraft *draft)
{
    const Image *image = files_any(site->files);
    const Section *section = plt_section_at(image, site->address);
    if (!section)
        return false;
    const uint64_t offset = site->address - section->header.sh_addr;
    int32_t pushed_words = 0;
    if (site->cpu->link == NO_REGISTER && strcmp(section->name, ".plt") == 0)
        pushed_words = offset < X86_LAZY_STUB_SIZE
                           ? 1 + (offset >= X86_FIRST_PUSH_END)
                           : offset % X86_LAZY_STUB_SIZE >= X86_LAZY_PUSH_END;
    compile_function_start(site->cpu, pushed_words, draft);
    return true;
}

/* Where programs and threads begin, in the run-times whose tables do not say so. */
static bool is_outermost(const Site *site, const Symbol *symbol)
{
    static const char *const names[] = {
        "_start",         "_start_c",       "_dl_start_user",
        "__start_thread", "thread_start",   "runtime.goexit",
        "runtime.mstart", "runtime.rt0_go", NULL,
    };
    if (symbol->name) {
        const char *abi = g_strrstr(symbol->name, ".abi0");
        g_autofree char *name =
            g_strndup(symbol->name, abi ? (gsize)(abi - symbol->name) : strlen(symbol->name));
        return g_strv_contains(names, name);
    }
    const uint64_t entry = files_any(site->files)->header.e_entry & site->cpu->code_bits;
    return entry && site->address - entry < ENTRY_CODE_SIZE;
}

static Symbol symbol_at(const Site *site)
{
    Symbol symbol;
    return files_find_symbol(site->files, site->address, &symbol) ? symbol : (Symbol){0};
}

/* A thread's first function is called by clone, which is thus outermost wherever it is a caller. */
static bool is_clone(const Symbol *symbol)
{
    static const char *const names[] = {"clone", "__clone", "clone3", "__clone3", NULL};
    return symbol->name && g_strv_contains(names, symbol->name);
}

/* 32-bit glibc's clone has no symbol where a thread begins, but the call there is followed by the
 * system call exit: mov r7, #1; svc #0. */
static bool precedes_exit(const Site *site, const Image *code)
{
    static const CodePattern exits[] = {
        CODE_PATTERN("\x01\x70\xa0\xe3\0\0\0\xef"),
        CODE_PATTERN("\x4f\xf0\x01\x07\0\xdf"),
        CODE_PATTERN("\x01\x27\0\xdf"),
    };
    for (size_t i = 0; code && code->arch == ARCH_ARM && i < G_N_ELEMENTS(exits); i++)
        if (has_code_at(code, site->address + 1, &exits[i]))
            return true;
    return false;
}

static void compile_without_cfi(const Site *site, RuleDraft *draft)
{
    const Image *code = site->code;
    const Symbol symbol = symbol_at(site);
    const bool is_first =
        is_outermost(site, &symbol) && (symbol.name || !code || !exidx_covers(code, site->address));
    if (is_first)
        draft->rule = (UnwindRule){.kind = RULE_OUTERMOST};
    else if (is_clone(&symbol) || precedes_exit(site, code))
        draft->rule = (UnwindRule){.kind = RULE_THREAD_START};
    else if (symbol.name && symbol.start == site->address && !strstr(symbol.name, ".cold"))
        compile_function_start(site->cpu, 0, draft);
    else if (!code || !arm_ahead_compile(code, site->address, draft))
        draft->rule = (UnwindRule){.kind = code ? RULE_NO_TABLES : RULE_NO_BINARY};
}

/* libdw keeps each function that it has seen in a tree, which soon is slower than the file's own
 * index. So a table that has one is opened afresh now and then. */
static Dwarf_CFI *eh_frame_of(UnwindRules *rules, const Image *image)
{
    if (!image)
        return NULL;
    EhFrame *eh_frame = g_hash_table_lookup(rules->eh_frames, image);
    if (!eh_frame || (++eh_frame->uses == USES_PER_TABLE && cfi_has_index(image))) {
        eh_frame = g_new(EhFrame, 1);
        *eh_frame = (EhFrame){cfi_open_eh_frame(image), 0};
        g_hash_table_insert(rules->eh_frames, (void *)image, eh_frame);
    }
    return eh_frame->table;
}

/* RULE_TABLE if there is a site; else the kind of rule that says why not. */
static RuleKind find_site(UnwindRules *rules, BinaryKind kind, uint64_t offset, Site *site)
{
    BinaryFiles *files = site->files;
    if (!files_address(files, offset, &site->address)) {
        const bool is_missing = (kind == BINARY_FILE || kind == BINARY_VDSO) && !files_code(files);
        return is_missing ? RULE_NO_BINARY : RULE_NO_TABLES;
    }
    site->code = files_code(files);
    site->eh_frame = eh_frame_of(rules, site->code);
    site->is_go = files_any(files)->is_go;
    site->cpu = cpu_for(files_any(files)->arch, false);
    return site->cpu ? RULE_TABLE : RULE_UNUSABLE;
}

static bool compile_from_instructions(const Site *site, RuleDraft *draft)
{
    return site->code && arm_ahead_is_leaving(site->code, site->address) &&
           (compile_signal_return(site, draft) ||
            arm_ahead_compile(site->code, site->address, draft));
}

/* Then it is no signal's return, and its code can stay out of memory. */
static bool has_ordinary_frame(const Site *site, const UnwindRule *rule)
{
    return rule->kind == RULE_TABLE && !rule->is_signal_frame && rule->cfa.kind == VALUE_OFFSET &&
           rule->cfa.offset > (int32_t)site->cpu->word_size;
}

static void finish_with_files(const Site *site, bool has_eh_frame, RuleDraft *draft)
{
    if (!has_eh_frame && !compile_debug_frame(site, files_with_debug_frame(site->files), draft) &&
        !compile_debug_frame(site, files_mini_debug(site->files), draft)) {
        if (!compile_plt_stub(site, draft))
            compile_without_cfi(site, draft);
    } else if (site->is_go) {
        const Symbol symbol = symbol_at(site);
        if (symbol.name && is_outermost(site, &symbol))
            draft->rule = (UnwindRule){.kind = RULE_OUTERMOST};
    }
}

static void compile(UnwindRules *rules, Binary *binary, uint64_t offset, RuleDraft *draft)
{
    Site site = {.files = binary_lock_files(binary)};
    const RuleKind kind = find_site(rules, binary_key(binary)->kind, offset, &site);
    binary_unlock_files(binary);
    draft->rule = (UnwindRule){.kind = (uint8_t)kind};
    if (kind != RULE_TABLE || compile_from_instructions(&site, draft))
        return;
    const bool has_eh_frame = cfi_compile(site.eh_frame, site.cpu, site.address, draft);
    if (!(has_eh_frame && has_ordinary_frame(&site, &draft->rule)) &&
        compile_signal_return(&site, draft))
        return;
    if (has_eh_frame && !site.is_go)
        return;
    binary_lock_files(binary);
    finish_with_files(&site, has_eh_frame, draft);
    binary_unlock_files(binary);
}

const UnwindRule *unwind_rules_find(UnwindRules *rules, Binary *binary, uint64_t offset)
{
    RuleDraft draft;
    compile(rules, binary, offset, &draft);
    g_autoptr(GBytes) bytes = rule_finish(&draft);
    GBytes *kept = g_hash_table_lookup(rules->distinct, bytes);
    if (!kept) {
        kept = g_bytes_ref(bytes);
        g_hash_table_add(rules->distinct, kept);
    }
    return g_bytes_get_data(kept, NULL);
}
