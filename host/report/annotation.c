#include "host/report/annotation.h"

#include <inttypes.h>

#include "host/report/source_text.h"

enum {
    MAX_INLINE_DEPTH = 64,
    MAX_SUGGESTIONS = 5
};

/* A sampled address in a named function. */
typedef struct {
    const ProfileFunction *function;
    uint64_t start, offset;
    Heat heat;
} Hit;

typedef struct {
    const Profile *profile;
    uint32_t event;
    BinarySet *binaries;
    const AnnotationOptions *options;
} Annotator;

/* The hits of one function, in order. */
typedef struct {
    const Hit *hits;
    guint count;
    Heat heat;
} Candidate;

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static void heat_add(Heat *sum, Heat more)
{
    sum->samples += more.samples;
    sum->weight += more.weight;
}

static int compare_functions(const Hit *first, const Hit *second)
{
    return first->function != second->function ? COMPARE(first->function, second->function)
                                               : COMPARE(first->start, second->start);
}

static int compare_hits(const void *a, const void *b)
{
    const int order = compare_functions(a, b);
    return order ? order : COMPARE(((const Hit *)a)->offset, ((const Hit *)b)->offset);
}

static GArray *list_hits(const Profile *profile, uint32_t event)
{
    g_autofree Heat *heats = g_new0(Heat, profile->frames.count);
    for (uint32_t i = 0; i < profile->entries.count; i++) {
        const ProfileEntry *entry = &profile->entries.at[i];
        if (entry->event == event)
            heat_add(&heats[profile->stacks.at[entry->stack].frame],
                     (Heat){entry->samples, entry->weight});
    }
    GArray *hits = g_array_new(FALSE, FALSE, sizeof(Hit));
    for (uint32_t i = 0; i < profile->frames.count; i++) {
        const ProfileFrame *frame = &profile->frames.at[i];
        const Hit hit = {profile_function_of(profile, i), frame->offset - frame->symbol_offset,
                         frame->offset, heats[i]};
        if (hit.heat.samples && hit.function->is_named)
            g_array_append_val(hits, hit);
    }
    g_array_sort(hits, compare_hits);
    return hits;
}

static int compare_candidates(const void *a, const void *b)
{
    return COMPARE(((const Candidate *)b)->heat.weight, ((const Candidate *)a)->heat.weight);
}

static GArray *list_candidates(const GArray *hits)
{
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
    for (guint i = 0; i < hits->len; i++) {
        const Hit *hit = &g_array_index(hits, Hit, i);
        if (!i || compare_functions(hit - 1, hit))
            g_array_append_vals(candidates, &(Candidate){.hits = hit}, 1);
        Candidate *last = &g_array_index(candidates, Candidate, candidates->len - 1);
        last->count++;
        heat_add(&last->heat, hit->heat);
    }
    g_array_sort(candidates, compare_candidates);
    return candidates;
}

static Binary *binary_of(const Annotator *annotator, const Candidate *candidate)
{
    const uint32_t index = candidate->hits->function->binary;
    return binary_set_get(annotator->binaries, &annotator->profile->binaries.at[index].key);
}

/* "parse" also picks the compiler's "parse.part.0", and the overload "parse(int)". */
static bool name_matches(const char *name, const char *wanted)
{
    return name && g_str_has_prefix(name, wanted) && strchr(".(", name[strlen(wanted)]);
}

static bool has_name(const Annotator *annotator, const Candidate *candidate)
{
    return name_matches(candidate->hits->function->name, annotator->options->symbol);
}

static bool has_inlined(const Annotator *annotator, const Candidate *candidate)
{
    Binary *binary = binary_of(annotator, candidate);
    for (guint i = 0; i < candidate->count; i++) {
        SourceFrame frames[MAX_INLINE_DEPTH];
        size_t count =
            binary_find_source(binary, candidate->hits[i].offset, frames, MAX_INLINE_DEPTH);
        while (count)
            if (name_matches(frames[--count].function, annotator->options->symbol))
                return true;
    }
    return false;
}

static void notice(Annotation *annotation, const char *format, ...) G_GNUC_PRINTF(2, 3);
static void notice(Annotation *annotation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(annotation->notices, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static void add_instructions(Annotation *annotation, Binary *binary, const Candidate *candidate,
                             GArray *decoded)
{
    GArray *rows = annotation->instructions;
    for (guint i = 0; i < decoded->len; i++) {
        Instruction *instruction = &g_array_index(decoded, Instruction, i);
        g_array_append_vals(rows, &(AnnotatedInstruction){.instruction = *instruction}, 1);
        instruction->text = NULL;
    }
    for (guint i = 0; !decoded->len && i < candidate->count; i++) {
        const uint64_t offset = candidate->hits[i].offset;
        const Instruction place = {offset, binary_link_address(binary, offset), NULL};
        if (!i || offset != candidate->hits[i - 1].offset)
            g_array_append_vals(rows, &(AnnotatedInstruction){.instruction = place}, 1);
    }
    AnnotatedInstruction *row = &g_array_index(rows, AnnotatedInstruction, 0);
    const AnnotatedInstruction *last = row + rows->len - 1;
    for (const Hit *hit = candidate->hits; hit < candidate->hits + candidate->count; hit++) {
        while (row < last && row[1].instruction.offset <= hit->offset)
            row++;
        heat_add(&row->heat, hit->heat);
    }
}

static int compare_lines(const void *a, const void *b)
{
    return COMPARE((*(AnnotatedLine *const *)b)->heat.weight,
                   (*(AnnotatedLine *const *)a)->heat.weight);
}

static void add_lines(Annotation *annotation, Binary *binary)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < annotation->instructions->len; i++) {
        AnnotatedInstruction *row =
            &g_array_index(annotation->instructions, AnnotatedInstruction, i);
        SourceFrame frames[MAX_INLINE_DEPTH];
        const size_t depth =
            binary_find_source(binary, row->instruction.offset, frames, MAX_INLINE_DEPTH);
        if (!depth || !frames->file || !frames->line)
            continue;
        g_autofree char *key = g_strdup_printf("%s:%" PRIu32, frames->file, frames->line);
        row->line = g_hash_table_lookup(known, key);
        if (!row->line) {
            row->line = g_new(AnnotatedLine, 1);
            *row->line = (AnnotatedLine){frames->file, frames->line,
                                         .inlined = depth > 1 ? frames->function : NULL};
            g_hash_table_insert(known, g_steal_pointer(&key), row->line);
            g_ptr_array_add(annotation->lines, row->line);
        }
        heat_add(&row->line->heat, row->heat);
    }
    g_ptr_array_sort(annotation->lines, compare_lines);
}

static void add_source_text(Annotation *annotation, const AnnotationOptions *options)
{
    g_autoptr(GHashTable) files =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)source_text_free);
    for (guint i = 0; i < annotation->lines->len; i++) {
        AnnotatedLine *line = annotation->lines->pdata[i];
        SourceText *text = g_hash_table_lookup(files, line->file);
        if (!g_hash_table_contains(files, line->file)) {
            text = source_text_find(line->file, options->source_dirs);
            g_hash_table_insert(files, (char *)line->file, text);
            if (!text && !i)
                notice(annotation,
                       "%s is no source file below the current folder; pass --source-dir with its "
                       "tree",
                       line->file);
            if (text && text->changed_at > options->recorded_at)
                notice(annotation, "%s is newer than the recording, so its lines may have moved",
                       text->path);
        }
        if (text && line->number <= text->line_count)
            line->text =
                g_strstrip(g_strdelimit(g_strdup(text->lines[line->number - 1]), "\t", ' '));
    }
}

static void row_clear(void *row)
{
    g_free(((AnnotatedInstruction *)row)->instruction.text);
}

static void line_free(void *line)
{
    g_free(((AnnotatedLine *)line)->text);
    g_free(line);
}

static void annotation_free(void *data)
{
    Annotation *annotation = data;
    g_array_unref(annotation->instructions);
    g_ptr_array_unref(annotation->lines);
    g_ptr_array_unref(annotation->notices);
    g_free(annotation);
}

static bool annotate(const Annotator *annotator, const Candidate *candidate, GPtrArray *annotations,
                     GError **error)
{
    const ProfileFunction *function = candidate->hits->function;
    Binary *binary = binary_of(annotator, candidate);
    Symbol symbol = {.start = candidate->hits->start};
    const bool has_extent = binary_find_symbol(binary, candidate->hits->offset, &symbol);
    symbol.name = function->name;
    g_autoptr(GArray) decoded =
        has_extent ? disassemble(binary, &symbol, &annotator->options->disassembler, error)
                   : g_array_new(FALSE, FALSE, sizeof(Instruction));
    if (!decoded)
        return false;
    Annotation *annotation = g_new(Annotation, 1);
    *annotation = (Annotation){&annotator->profile->events.at[annotator->event],
                               &annotator->profile->binaries.at[function->binary],
                               symbol,
                               candidate->heat,
                               g_array_new(FALSE, FALSE, sizeof(AnnotatedInstruction)),
                               g_ptr_array_new_with_free_func(line_free),
                               g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(annotation->instructions, row_clear);
    g_ptr_array_add(annotations, annotation);
    add_instructions(annotation, binary, candidate, decoded);
    add_lines(annotation, binary);
    add_source_text(annotation, annotator->options);
    const char *flag = annotation->binary->key.kind == BINARY_KERNEL ? "--vmlinux" : "--symdir";
    if (!decoded->len)
        notice(annotation, "the code of %s is not on this machine; pass %s with that build",
               annotation->binary->name, flag);
    else if (!annotation->lines->len)
        notice(annotation, "%s has no line tables here; pass %s with a build made with -g",
               annotation->binary->name, flag);
    return true;
}

static void explain_no_match(const Annotator *annotator, const GArray *candidates, GError **error)
{
    const char *wanted = annotator->options->symbol;
    if (!candidates->len) {
        error_set(error, STATUS_GATE, "no sample has a name; `devprof report` says why");
        return;
    }
    g_autoptr(GString) similar = g_string_new(NULL);
    for (guint i = 0, count = 0; i < candidates->len && count < MAX_SUGGESTIONS; i++) {
        const char *name = g_array_index(candidates, Candidate, i).hits->function->name;
        if (strcasestr(name, wanted))
            g_string_append_printf(similar, "%s%s", count++ ? ", " : "try ", name);
    }
    error_set(error, STATUS_GATE, "no samples fall in a function named '%s'; %s", wanted,
              similar->len ? similar->str : "`devprof report` lists those that have some");
}

GPtrArray *annotations_new(const Profile *profile, uint32_t event, BinarySet *binaries,
                           const AnnotationOptions *options, GError **error)
{
    static bool (*const tests[])(const Annotator *, const Candidate *) = {has_name, has_inlined};
    const Annotator annotator = {profile, event, binaries, options};
    g_autoptr(GArray) hits = list_hits(profile, event);
    g_autoptr(GArray) candidates = list_candidates(hits);
    g_autoptr(GPtrArray) annotations = g_ptr_array_new_with_free_func(annotation_free);
    for (size_t test = 0; test < G_N_ELEMENTS(tests) && !annotations->len; test++) {
        for (guint i = 0; i < candidates->len; i++) {
            const Candidate *candidate = &g_array_index(candidates, Candidate, i);
            const bool is_wanted = options->symbol ? tests[test](&annotator, candidate) : i == 0;
            if (is_wanted && !annotate(&annotator, candidate, annotations, error))
                return NULL;
        }
    }
    if (annotations->len)
        return g_steal_pointer(&annotations);
    explain_no_match(&annotator, candidates, error);
    return NULL;
}
