/* The text that AutoFDO's create_llvm_prof and create_gcov read with --profiler=text: for each
 * binary, how often its ranges, addresses and branches ran. */
#include <inttypes.h>

#include "host/base/text.h"
#include "host/report/report.h"

enum {
    BUILD_ID_DIGITS = 40
};

typedef enum {
    SECTION_RANGES,
    SECTION_ADDRESSES,
    SECTION_BRANCHES,
    SECTION_COUNT,
} Section;

typedef struct {
    uint32_t binary, section;
    uint64_t from, to;
    uint64_t count;
} Line;

static Section section_of(const ProfileEvent *event)
{
    if (g_str_equal(event->name, AUTOFDO_RANGES))
        return SECTION_RANGES;
    return g_str_equal(event->name, AUTOFDO_BRANCHES) ? SECTION_BRANCHES : SECTION_ADDRESSES;
}

/* False if the entry is not within one file. */
static bool line_of(const Profile *profile, const ProfileEntry *entry, Line *line)
{
    const ProfileStack *leaf = &profile->stacks.at[entry->stack];
    const bool is_pair = leaf->caller != PROFILE_ROOT;
    const uint32_t from = is_pair ? profile->stacks.at[leaf->caller].frame : leaf->frame;
    *line = (Line){profile_function_of(profile, from)->binary,
                   section_of(&profile->events.at[entry->event]), profile->frames.at[from].address,
                   is_pair ? profile->frames.at[leaf->frame].address : 0, 0};
    const BinaryKind kind = profile->binaries.at[line->binary].key.kind;
    return kind != BINARY_OPAQUE && kind != BINARY_JIT &&
           line->binary == profile_function_of(profile, leaf->frame)->binary;
}

static int compare_lines(const void *a, const void *b, void *data)
{
    const Profile *profile = data;
    const Line *first = a;
    const Line *second = b;
    if (first->binary != second->binary) {
        const ProfileBinary *left = &profile->binaries.at[first->binary];
        const ProfileBinary *right = &profile->binaries.at[second->binary];
        const int names = strcmp(left->name, right->name);
        return names ? names : strcmp(left->identity, right->identity);
    }
    if (first->section != second->section)
        return first->section < second->section ? -1 : 1;
    if (first->from != second->from)
        return first->from < second->from ? -1 : 1;
    return (first->to > second->to) - (first->to < second->to);
}

static GArray *sorted_lines(const Profile *profile, const GRegex *pattern)
{
    g_autofree bool *is_wanted = g_new(bool, profile->binaries.count + 1);
    for (uint32_t i = 0; i < profile->binaries.count; i++)
        is_wanted[i] = !pattern || g_regex_match(pattern, profile->binaries.at[i].name, 0, NULL);
    INTERN_TABLE(Line) table = {0};
    for (uint32_t i = 0; i < profile->entries.count; i++) {
        Line line;
        if (!line_of(profile, &profile->entries.at[i], &line) || !is_wanted[line.binary])
            continue;
        const uint32_t index = INTERN_BY(table, &line, offsetof(Line, count));
        table.at[index].count += profile->entries.at[i].samples;
    }
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(Line));
    g_array_append_vals(lines, table.at, table.count);
    intern_clear(&table.base);
    g_array_sort_with_data(lines, compare_lines, (void *)profile);
    return lines;
}

static void print_line(const Line *line, FILE *out)
{
    fprintf(out, "%" PRIx64, line->from);
    if (line->section != SECTION_ADDRESSES)
        fprintf(out, "%s%" PRIx64, line->section == SECTION_RANGES ? "-" : "->", line->to);
    fprintf(out, ":%" PRIu64 "\n", line->count);
}

static void print_binary(const ProfileBinary *binary, FILE *out)
{
    const Identity *identity = &binary->key.identity;
    fputs("// build_id: 0x", out);
    for (unsigned i = 0; i < BUILD_ID_DIGITS / 2; i++)
        fprintf(out, "%02x",
                identity->kind == IDENTITY_BUILD_ID && i < identity->size ? identity->bytes[i] : 0);
    g_autofree char *name = text_printable(binary->name);
    fprintf(out, "\n// %s\n\n", name);
}

bool report_autofdo(const Profile *profile, const ReportOptions *options, FILE *out, GError **error)
{
    g_autoptr(GArray) lines = sorted_lines(profile, options->binary_pattern);
    for (guint at = 0; at < lines->len;) {
        const Line *all = &g_array_index(lines, Line, 0);
        const uint32_t binary = all[at].binary;
        for (Section section = 0; section < SECTION_COUNT; section++) {
            guint end = at;
            while (end < lines->len && all[end].binary == binary && all[end].section == section)
                end++;
            fprintf(out, "%u\n", end - at);
            for (; at < end; at++)
                print_line(&all[at], out);
        }
        print_binary(&profile->binaries.at[binary], out);
    }
    return lines->len || !options->binary_pattern || !profile->entries.count ||
           FAIL(error, STATUS_GATE, "no binary that ran matches --binary %s; see buildid-list",
                g_regex_get_pattern(options->binary_pattern));
}
