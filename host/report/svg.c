#include "host/report/svg.h"

#include <inttypes.h>

#include "host/base/text.h"
#include "host/profile/call_tree.h"
#include "host/report/quality.h"

enum {
    WIDTH = 1200,
    MARGIN = 12,
    GRAPH_WIDTH = WIDTH - 2 * MARGIN,
    TITLE_Y = 26,
    SUBTITLE_Y = 45,
    GRAPH_Y = 58,
    ROW_HEIGHT = 18,
    BASELINE = 12,
    TEXT_INSET = 4,
    LEAST_CHARACTERS = 3,
    TITLE_CHARACTERS = 100,
    LEGEND_STEP = 76,
    SHADE_COUNT = 4,
};

static const double CHARACTER_WIDTH = 6.65; /* of an 11 px monospace font */
static const double LEAST_WIDTH = 0.5;
static const double GAP = 0.5;

static const char STYLE[] =
    "text{font:11px ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace;fill:#1c2128;"
    "pointer-events:none}"
    ".title{font:600 15px system-ui,sans-serif}.note{font:12px system-ui,sans-serif;fill:#59636e}"
    "g:hover rect{stroke:#1c2128}.thread{fill:#dde2e8}.unnamed{fill:#cfd3d8}"
    ".user0{fill:#f9b487}.user1{fill:#fac789}.user2{fill:#f7a68b}.user3{fill:#f8d58c}"
    ".kernel0{fill:#9cc7f2}.kernel1{fill:#a9d6f0}.kernel2{fill:#a8bff2}.kernel3{fill:#93cfe8}";

typedef struct {
    uint32_t node, depth;
    uint64_t start; /* the weight to its left */
} Box;

/* Top nodes are labelled with a thread, and the others with a function. */
typedef struct {
    const Profile *profile;
    const CallTree *tree;
    double scale; /* pixels for each unit of weight */
    FILE *out;
} Picture;

/* At most `limit` characters, as XML. For g_free. */
static char *xml_text(const char *text, long limit)
{
    g_autofree char *printable = text_printable(text);
    g_autoptr(GString) cut = g_string_new(printable);
    if (g_utf8_strlen(printable, -1) > limit)
        g_string_append(
            g_string_truncate(cut, g_utf8_offset_to_pointer(printable, limit - 1) - printable),
            "…");
    /* XML has no way to write these two. */
    g_string_replace(cut, "\xef\xbf\xbe", "\\ufffe", 0);
    g_string_replace(cut, "\xef\xbf\xbf", "\\uffff", 0);
    return g_markup_escape_text(cut->str, -1);
}

static int compare_boxes(const void *a, const void *b, void *tree)
{
    const CallNode *nodes = ((const CallTree *)tree)->nodes.at;
    const uint64_t first = nodes[((const Box *)a)->node].total;
    const uint64_t second = nodes[((const Box *)b)->node].total;
    return (first < second) - (first > second);
}

/* The boxes that are wide enough to see, row by row, and the heaviest callee first. */
static GArray *lay_out(const Picture *picture)
{
    const CallNode *nodes = picture->tree->nodes.at;
    GArray *boxes = g_array_new(FALSE, FALSE, sizeof(Box));
    g_array_append_vals(boxes, &(Box){.node = CALL_TREE_ROOT}, 1);
    for (guint next = 0; next < boxes->len; next++) {
        const Box parent = g_array_index(boxes, Box, next);
        const guint first = boxes->len;
        for (uint32_t node = nodes[parent.node].first_child; node; node = nodes[node].next_sibling)
            if ((double)nodes[node].total * picture->scale >= LEAST_WIDTH)
                g_array_append_vals(boxes, &(Box){.node = node, .depth = parent.depth + 1}, 1);
        Box *children = &g_array_index(boxes, Box, first);
        qsort_r(children, boxes->len - first, sizeof(Box), compare_boxes, (void *)picture->tree);
        uint64_t start = parent.start;
        for (guint i = 0; i < boxes->len - first; i++) {
            children[i].start = start;
            start += nodes[children[i].node].total;
        }
    }
    return boxes;
}

static void print_box(const Picture *picture, const Box *box)
{
    const Profile *profile = picture->profile;
    const CallNode *node = &picture->tree->nodes.at[box->node];
    const ProfileFunction *function = box->depth > 1 ? &profile->functions.at[node->label] : NULL;
    const ProfileBinary *binary = function ? &profile->binaries.at[function->binary] : NULL;
    const char *name = function ? function->name : profile->threads.at[node->label].comm;
    g_autofree char *style = function && (function->is_named || binary->is_kernel)
                                 ? g_strdup_printf("%s%u", binary->is_kernel ? "kernel" : "user",
                                                   g_str_hash(name) % SHADE_COUNT)
                                 : g_strdup(function ? "unnamed" : "thread");
    g_autofree char *whole_name = xml_text(name, G_MAXLONG);
    g_autofree char *home = xml_text(binary ? binary->short_name : "thread", G_MAXLONG);
    const uint64_t whole = picture->tree->nodes.at[CALL_TREE_ROOT].total;
    const double x = MARGIN + (double)box->start * picture->scale;
    const double width = (double)node->total * picture->scale;
    const uint32_t y = GRAPH_Y + (box->depth - 1) * ROW_HEIGHT;
    fprintf(picture->out,
            "<g><title>%s (%s): %.2f%%, self %.2f%%</title>"
            "<rect class=\"%s\" x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" rx=\"2\"/>",
            whole_name, home, percent_of(node->total, whole), percent_of(node->self, whole), style,
            x, y, MAX(width - GAP, LEAST_WIDTH), ROW_HEIGHT - 1);
    const long room = (long)((width - 2 * TEXT_INSET) / CHARACTER_WIDTH);
    if (room >= LEAST_CHARACTERS) {
        g_autofree char *label = xml_text(name, room);
        fprintf(picture->out, "<text x=\"%.1f\" y=\"%u\">%s</text>", x + TEXT_INSET, y + BASELINE,
                label);
    }
    fputs("</g>\n", picture->out);
}

static void print_legend(FILE *out)
{
    static const char *const keys[][2] = {
        {"user0", "user"}, {"kernel0", "kernel"}, {"unnamed", "no name"}};
    int x = WIDTH - MARGIN - (int)G_N_ELEMENTS(keys) * LEGEND_STEP;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++, x += LEGEND_STEP)
        fprintf(out,
                "<circle class=\"%s\" cx=\"%d\" cy=\"%d\" r=\"5\"/>"
                "<text class=\"note\" x=\"%d\" y=\"%d\">%s</text>\n",
                keys[i][0], x, SUBTITLE_Y - TEXT_INSET, x + 2 * TEXT_INSET, SUBTITLE_Y, keys[i][1]);
}

/* What ran, without the recorder's own words. */
static const char *find_command(const Profile *profile)
{
    static const char label[] = "Command: ";
    static const char dashes[] = " -- ";
    for (guint i = 0; i < profile->facts->len; i++) {
        const char *fact = profile->facts->pdata[i];
        const char *own = strstr(fact, " record ") ? strstr(fact, dashes) : NULL;
        if (g_str_has_prefix(fact, label))
            return own ? own + strlen(dashes) : fact + strlen(label);
    }
    return "Flame graph";
}

static void print_heading(const Profile *profile, uint32_t event, uint32_t rows, FILE *out)
{
    const uint32_t height = GRAPH_Y + rows * ROW_HEIGHT + MARGIN;
    g_autoptr(GPtrArray) quality = quality_lines(profile);
    g_autofree char *title = xml_text(find_command(profile), TITLE_CHARACTERS);
    const bool has_samples = event < profile->events.count;
    g_autofree char *name =
        xml_text(has_samples ? profile->events.at[event].name : "any event", TITLE_CHARACTERS);
    fprintf(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
        "viewBox=\"0 0 %d %u\">\n<style>%s</style>\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
        "<text class=\"title\" x=\"%d\" y=\"%d\">%s</text>\n"
        "<text class=\"note\" x=\"%d\" y=\"%d\">%" PRIu64 " samples of %s. Recorded %s</text>\n",
        WIDTH, height, WIDTH, height, STYLE, MARGIN, TITLE_Y, title, MARGIN, SUBTITLE_Y,
        has_samples ? profile->events.at[event].samples : 0, name, (const char *)quality->pdata[0]);
    print_legend(out);
}

typedef struct {
    const Profile *profile;
    GHashTable *by_name;
} Threads;

/* The first thread that has the same name. */
static uint32_t thread_label(void *context, const ProfileEntry *entry)
{
    const Threads *threads = context;
    void *name = (void *)threads->profile->threads.at[entry->thread].comm;
    if (!g_hash_table_contains(threads->by_name, name))
        g_hash_table_insert(threads->by_name, name, GUINT_TO_POINTER(entry->thread));
    return GPOINTER_TO_UINT(g_hash_table_lookup(threads->by_name, name));
}

bool report_svg(const Profile *profile, const ReportOptions *options, FILE *out, GError **error)
{
    (void)options;
    (void)error;
    const uint32_t event = report_first_event(profile);
    g_autofree uint32_t *functions = g_new(uint32_t, profile->frames.count);
    for (uint32_t i = 0; i < profile->frames.count; i++)
        functions[i] = profile->frames.at[i].function;
    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    g_autoptr(CallTree) tree =
        call_tree_new(profile, event, functions, thread_label, &(Threads){profile, by_name});
    const uint64_t whole = tree->nodes.at[CALL_TREE_ROOT].total;
    const Picture picture = {profile, tree, (double)GRAPH_WIDTH / (double)MAX(whole, 1), out};
    g_autoptr(GArray) boxes = lay_out(&picture);
    print_heading(profile, event, g_array_index(boxes, Box, boxes->len - 1).depth, out);
    for (guint i = 1; i < boxes->len; i++)
        print_box(&picture, &g_array_index(boxes, Box, i));
    fputs("</svg>\n", out);
    return true;
}
