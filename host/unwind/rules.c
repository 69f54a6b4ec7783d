/* Chooses the source of the rule for an address. */
#include "host/object/files.h"
#include "host/object/plt.h"
#include "host/unwind/arm_ahead.h"
#include "host/unwind/eh_frames.h"
#include "host/unwind/exidx.h"

enum {
    ENTRY_CODE_SIZE = 96,    /* more than any C library's _start takes */
    X86_LAZY_STUB_SIZE = 16, /* jmp *slot; push index; jmp to the first stub, which pushes too */
    X86_LAZY_PUSH_END = 11,
    X86_FIRST_PUSH_END = 6,
    RECENT_SITES = 31,
};

/* The address that needs a rule. */
typedef struct {
    const Binary *binary;
    BinaryFiles *files;   /* only with the binary's lock */
    const Image *code;    /* may be NULL */
    uint64_t code_offset; /* where `code` starts in the mapped file */
    const Cpu *cpu;
    uint64_t address;
    bool is_go;
} Site;

struct UnwindRules {
    RulePool *distinct;
    EhFrames *eh_frames;
    Site recent_sites[RECENT_SITES]; /* of binaries that have their code */
};

UnwindRules *unwind_rules_new(UnwindRows *rows)
{
    UnwindRules *rules = g_new0(UnwindRules, 1);
    rules->distinct = rule_pool_new();
    rules->eh_frames = eh_frames_new(rows, rules->distinct);
    return rules;
}

void unwind_rules_free(UnwindRules *rules)
{
    if (!rules)
        return;
    eh_frames_free(rules->eh_frames);
    rule_pool_free(rules->distinct);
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
    return image && cfi_compile(image_debug_frame(image), site->cpu, site->address, draft, NULL);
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

/* RULE_TABLE if there is a site; else the kind of rule that says why not. */
static RuleKind find_site_in_files(BinaryKind kind, uint64_t offset, Site *site)
{
    BinaryFiles *files = site->files;
    if (!files_address(files, offset, &site->address)) {
        const bool is_missing = (kind == BINARY_FILE || kind == BINARY_VDSO) && !files_code(files);
        return is_missing ? RULE_NO_BINARY : RULE_NO_TABLES;
    }
    site->code = files_code(files);
    site->code_offset = files_code_offset(files);
    site->is_go = files_any(files)->is_go;
    site->cpu = cpu_for(files_any(files)->arch, false);
    return site->cpu ? RULE_TABLE : RULE_UNUSABLE;
}

/* The same, mostly without the lock, for which threads in one binary would queue. */
static RuleKind find_site(UnwindRules *rules, Binary *binary, uint64_t offset, Site *site)
{
    Site *recent = &rules->recent_sites[(uintptr_t)binary % RECENT_SITES];
    *site = *recent;
    if (site->binary == binary &&
        image_offset_to_address(site->code, offset - site->code_offset, &site->address))
        return RULE_TABLE;
    const BinaryKind kind = binary_key(binary)->kind;
    *site = (Site){.binary = binary, .files = binary_lock_files(binary)};
    const RuleKind found = find_site_in_files(kind, offset, site);
    binary_unlock_files(binary);
    if (found == RULE_TABLE && site->code && kind == BINARY_FILE)
        *recent = *site;
    return found;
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

/* False if the rule of .eh_frame stands. */
static bool compile_with_files(const Site *site, bool has_eh_frame, RuleDraft *draft)
{
    if (!has_eh_frame && !compile_debug_frame(site, files_with_debug_frame(site->files), draft) &&
        !compile_debug_frame(site, files_mini_debug(site->files), draft)) {
        if (!compile_plt_stub(site, draft))
            compile_without_cfi(site, draft);
        return true;
    }
    const Symbol symbol = site->is_go ? symbol_at(site) : (Symbol){0};
    if (!symbol.name || !is_outermost(site, &symbol))
        return !has_eh_frame;
    draft->rule = (UnwindRule){.kind = RULE_OUTERMOST};
    return true;
}

const UnwindRule *unwind_rules_find(UnwindRules *rules, Binary *binary, uint64_t offset)
{
    Site site;
    const RuleKind kind = find_site(rules, binary, offset, &site);
    RuleDraft draft;
    draft.rule = (UnwindRule){.kind = (uint8_t)kind};
    if (kind != RULE_TABLE || compile_from_instructions(&site, &draft))
        return rule_pool_add(rules->distinct, &draft);
    const UnwindRule *tabled =
        site.code ? eh_frames_find(rules->eh_frames, binary, site.code, site.cpu, site.address)
                  : NULL;
    if (!(tabled && has_ordinary_frame(&site, tabled)) && compile_signal_return(&site, &draft))
        return rule_pool_add(rules->distinct, &draft);
    if (tabled && !site.is_go)
        return tabled;
    binary_lock_files(binary);
    const bool is_drafted = compile_with_files(&site, tabled, &draft);
    binary_unlock_files(binary);
    return is_drafted ? rule_pool_add(rules->distinct, &draft) : tabled;
}
