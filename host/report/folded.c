/* "comm;root;...;leaf COUNT", the input of flame graph tools. */
#include <inttypes.h>

#include "host/base/text.h"
#include "host/profile/call_tree.h"
#include "host/report/report.h"

enum {
    NS_PER_US = 1000,
    STRING_CHUNK_SIZE = 1 << 16,
};

typedef struct {
    const char *text;
    size_t length;
} Label;

typedef struct {
    GStringChunk *strings;
    INTERN_TABLE(Label) labels;
    uint32_t *thread_labels;
} Labels;

static uint32_t add_label(Labels *labels, const char *name)
{
    g_autofree char *text = g_strdelimit(text_printable(name), ";", ':');
    const Label label = {g_string_chunk_insert_const(labels->strings, text), strlen(text)};
    return INTERN(labels->labels, &label);
}

static uint32_t thread_label(void *labels, const ProfileEntry *entry)
{
    return ((const Labels *)labels)->thread_labels[entry->thread];
}

/* A sample off the CPU stands for any length of time, so those stacks count microseconds. */
static void print_tree(const CallTree *tree, const Labels *labels, bool as_time, FILE *out)
{
    g_autoptr(GString) path = g_string_new(NULL);
    for (CallTreeWalk walk = {0}; call_tree_step(tree, &walk);) {
        const CallNode *node = &tree->nodes.at[walk.node];
        const Label *label = &labels->labels.at[node->label];
        if (walk.leaving) {
            g_string_truncate(path, path->len - label->length - 1);
            continue;
        }
        g_string_append_len(path, label->text, (gssize)label->length);
        const uint64_t count =
            as_time ? (node->self + NS_PER_US / 2) / NS_PER_US : node->self_samples;
        if (count) {
            fwrite(path->str, 1, path->len, out);
            fprintf(out, " %" PRIu64 "\n", count);
        }
        g_string_append_c(path, ';');
    }
}

bool report_folded(const Profile *profile, const ReportOptions *options, FILE *out, GError **error)
{
    (void)options;
    (void)error;
    const uint32_t event = report_first_event(profile);
    if (event == profile->events.count)
        return true;
    g_autoptr(GStringChunk) strings = g_string_chunk_new(STRING_CHUNK_SIZE);
    g_autofree uint32_t *thread_labels = g_new(uint32_t, profile->threads.count);
    g_autofree uint32_t *frame_labels = g_new(uint32_t, profile->frames.count);
    Labels labels = {.strings = strings, .thread_labels = thread_labels};
    for (uint32_t i = 0; i < profile->threads.count; i++)
        thread_labels[i] = add_label(&labels, profile->threads.at[i].comm);
    for (uint32_t i = 0; i < profile->frames.count; i++)
        frame_labels[i] = add_label(&labels, profile_function_of(profile, i)->name);
    g_autoptr(CallTree) tree = call_tree_new(profile, event, frame_labels, thread_label, &labels);
    print_tree(tree, &labels, profile->events.at[event].unit == UNIT_BLOCKED_NS, out);
    intern_clear(&labels.labels.base);
    return true;
}
