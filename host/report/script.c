/* The text of each thread, event and frame is made once, and a sample mostly copies those. */
#include "host/report/script.h"

#include <stdalign.h>

#include "host/base/text.h"

enum {
    FIELD_COMM = 1 << 0,
    FIELD_PID = 1 << 1,
    FIELD_TID = 1 << 2,
    FIELD_CPU = 1 << 3,
    FIELD_TIME = 1 << 4,
    FIELD_PERIOD = 1 << 5,
    FIELD_EVENT = 1 << 6,
    FIELD_TRACE = 1 << 7,
    FIELD_IP = 1 << 8,
    FIELD_SYM = 1 << 9,
    FIELD_SYMOFF = 1 << 10,
    FIELD_DSO = 1 << 11,
    FIELD_SRCLINE = 1 << 12,
    FIELD_BRSTACK = 1 << 13,
    DEFAULT_FIELDS = (FIELD_SRCLINE - 1) & ~FIELD_PID,
};

/* In the order of their bits. */
static const char *const field_names[] = {"comm",   "pid",   "tid",     "cpu",     "time",
                                          "period", "event", "trace",   "ip",      "sym",
                                          "symoff", "dso",   "srcline", "brstack", NULL};

enum {
    LABEL_CHUNK_SIZE = 1 << 18,
    PREFETCH_DISTANCE = 6,
    PREFETCHED_LEVELS = 3,
    NS_PER_SECOND = 1000000000,
    NS_PER_US = 1000,
    ADDRESS_WIDTH = 16,
    COMM_WIDTH = 16,
    PERIOD_WIDTH = 10,
    SECONDS_WIDTH = 5,
    CPU_DIGITS = 3,
    US_DIGITS = 6,
    NS_DIGITS = 9,
};

/* A thread's head is its name, before its ids. An address's is its innermost frame; each frame is a
 * line of a tab, the address, and the place. */
typedef struct {
    uint32_t length, head_length;
    char text[];
} Label;

typedef struct {
    const Label *name;
    uint32_t fields;
    bool has_stack, is_tracepoint;
} EventLayout;

struct Script {
    const Profile *profile;
    ScriptOptions options;
    EventLayout *events;
    GString *draft; /* of a label */
    GPtrArray *label_chunks;
    char *room;
    size_t room_left;
};

bool script_parse_fields(ScriptOptions *options, const char *text, GError **error)
{
    options->is_default = !text || *text == '+' || *text == '-';
    options->fields = options->is_default ? DEFAULT_FIELDS : 0;
    g_auto(GStrv) items = g_strsplit_set(text ? text : "", ", ", -1);
    for (char **item = items; *item; item++) {
        const char *name = *item + (**item == '+' || **item == '-');
        unsigned bit = 0;
        while (field_names[bit] && !g_str_equal(field_names[bit], name))
            bit++;
        if (field_names[bit] && **item == '-') {
            options->fields &= ~(1U << bit);
        } else if (field_names[bit]) {
            options->fields |= 1U << bit;
        } else if (**item) {
            g_autofree char *known = g_strjoinv(", ", (char **)field_names);
            return FAIL(error, STATUS_USAGE, "unknown field '%s'; the fields are %s", name, known);
        }
    }
    return true;
}

ProfileDetail script_detail(const ScriptOptions *options)
{
    return (ProfileDetail){.leaves_only = options->hide_stacks || !(options->fields & FIELD_IP),
                           .addresses = true,
                           .lines = options->fields & FIELD_SRCLINE,
                           .is_listed = true,
                           .branch_lists = options->fields & FIELD_BRSTACK};
}

/* Returns the new bytes, for the caller to fill. GLib's own calls are not inline. */
static inline char *extend(GString *out, size_t length)
{
    if (out->len + length >= out->allocated_len)
        g_string_set_size(out, out->len + length);
    else
        out->str[out->len += length] = '\0';
    return out->str + out->len - length;
}

static inline void append(GString *out, const char *text, size_t length)
{
    memcpy(extend(out, length), text, length);
}

/* printf would take most of the time. */
G_ALWAYS_INLINE static inline void append_number(GString *out, uint64_t value, unsigned base,
                                                 size_t width, char filler)
{
    size_t digits = 1;
    for (uint64_t rest = value / base; rest; rest /= base)
        digits++;
    const size_t length = MAX(digits, width);
    char *const start = extend(out, length);
    char *at = start + length;
    for (; digits; digits--, value /= base)
        *--at = "0123456789abcdef"[value % base];
    while (at > start)
        *--at = filler;
}

/* Makes a label of the draft. */
static const Label *keep_label(Script *script, size_t head_length)
{
    GString *draft = script->draft;
    const size_t size = (sizeof(Label) + draft->len + alignof(Label) - 1) & -alignof(Label);
    if (size > script->room_left) {
        script->room_left = MAX(size, LABEL_CHUNK_SIZE);
        script->room = g_malloc(script->room_left);
        g_ptr_array_add(script->label_chunks, script->room);
    }
    Label *label = (Label *)script->room;
    script->room += size;
    script->room_left -= size;
    *label = (Label){(uint32_t)draft->len, (uint32_t)head_length};
    memcpy(label->text, draft->str, draft->len);
    g_string_truncate(draft, 0);
    return label;
}

static void draft_frame(const Script *script, uint32_t index)
{
    GString *text = script->draft;
    const uint32_t fields = script->options.fields;
    const ProfileFrame *frame = &script->profile->frames.at[index];
    const ProfileFunction *function = profile_function_of(script->profile, index);
    append_number(g_string_append_c(text, '\t'), frame->offset + frame->skew, 16, ADDRESS_WIDTH,
                  ' ');
    if (fields & FIELD_SYM) {
        text_append_printable(g_string_append_c(text, ' '),
                              function->is_named ? function->name : "[unknown]");
        if (fields & FIELD_SYMOFF && function->is_named)
            append_number(g_string_append(text, "+0x"), frame->symbol_offset + frame->skew, 16, 0,
                          ' ');
    }
    if (function->is_inlined) {
        g_string_append(text, " (inlined)");
    } else if (fields & FIELD_DSO) {
        text_append_printable(g_string_append(text, " ("),
                              profile_binary_of(script->profile, index)->name);
        g_string_append_c(text, ')');
    }
    if (frame->file) {
        const char *slash = strrchr(frame->file, '/');
        text_append_printable(g_string_append(text, "\n  "), slash ? slash + 1 : frame->file);
        g_string_append_printf(text, ":%u", frame->line);
    }
    g_string_append_c(text, '\n');
}

static const void *label_address(void *context, const uint32_t *frames, uint32_t count)
{
    Script *script = context;
    draft_frame(script, frames[--count]);
    const size_t head_length = script->draft->len;
    while (count)
        draft_frame(script, frames[--count]);
    return keep_label(script, head_length);
}

static const void *label_thread(void *context, uint32_t index)
{
    Script *script = context;
    GString *text = script->draft;
    const ProfileThread *thread = &script->profile->threads.at[index];
    const uint32_t fields = script->options.fields;
    if (fields & FIELD_COMM) {
        text_append_printable(text, thread->comm);
        g_string_append_c(text, ' ');
    }
    const size_t head_length = text->len;
    if (fields & FIELD_PID && fields & FIELD_TID)
        g_string_append_printf(text, "%5d/%-5d ", thread->pid, thread->tid);
    else if (fields & (FIELD_PID | FIELD_TID))
        g_string_append_printf(text, "%5d ", fields & FIELD_PID ? thread->pid : thread->tid);
    return keep_label(script, head_length);
}

void script_start(Script *script)
{
    const Profile *profile = script->profile;
    size_t width = 0;
    for (uint32_t i = 0; i < profile->events.count; i++)
        width = MAX(width, strlen(profile->events.at[i].name));
    script->events = g_new(EventLayout, profile->events.count);
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const ProfileEvent *event = &profile->events.at[i];
        const bool has_stack = event->has_stacks && !script->options.hide_stacks;
        uint32_t fields = script->options.fields;
        if (script->options.is_default && event->is_tracepoint)
            fields &= ~(uint32_t)(FIELD_PERIOD | (has_stack ? 0 : FIELD_IP));
        if (!profile->last_time)
            fields &= ~(uint32_t)FIELD_TIME;
        g_autofree char *name = text_printable(event->name);
        g_string_append_printf(script->draft, "%*s: ", (int)width, name);
        script->events[i] =
            (EventLayout){keep_label(script, 0), fields, has_stack, event->is_tracepoint};
    }
}

static inline void append_label(GString *out, const Label *label)
{
    append(out, label->text, label->length);
}

static void append_time(GString *out, uint64_t time, bool nanoseconds)
{
    append_number(out, time / NS_PER_SECOND, 10, SECONDS_WIDTH, ' ');
    append(out, ".", 1);
    append_number(out, time % NS_PER_SECOND / (nanoseconds ? 1 : NS_PER_US), 10,
                  nanoseconds ? NS_DIGITS : US_DIGITS, '0');
    append(out, ": ", 2);
}

static void append_head(const Script *script, const ListedSample *sample, GString *out)
{
    const EventLayout *event = &script->events[sample->event];
    const uint32_t fields = event->fields;
    const Label *thread = sample->thread;
    if (fields & FIELD_COMM && !event->has_stack)
        for (size_t width = thread->head_length - 1; width < COMM_WIDTH; width++)
            g_string_append_c(out, ' ');
    append_label(out, thread);
    if (fields & FIELD_CPU && sample->cpu >= 0) {
        append_number(g_string_append_c(out, '['), (uint64_t)sample->cpu, 10, CPU_DIGITS, '0');
        append(out, "] ", 2);
    }
    if (fields & FIELD_TIME)
        append_time(out, sample->time, script->options.nanoseconds);
    if (fields & FIELD_PERIOD) {
        append_number(out, sample->weight, 10, PERIOD_WIDTH, ' ');
        append(out, " ", 1);
    }
    if (fields & FIELD_EVENT)
        append_label(out, event->name);
    if (fields & FIELD_TRACE && sample->fields && event->is_tracepoint)
        text_append_printable(out, sample->fields);
}

static void append_sample(const Script *script, const ListedSample *sample, GString *out)
{
    const EventLayout *event = &script->events[sample->event];
    append_head(script, sample, out);
    if (event->fields & FIELD_IP && !event->has_stack) {
        const Label *leaf = sample->leaf->label;
        const size_t skipped = 1 + ADDRESS_WIDTH;
        append_number(out, sample->ip, 16, 1 + ADDRESS_WIDTH, ' ');
        append(out, leaf->text + skipped, leaf->head_length - skipped - 1);
    } else if (event->fields & FIELD_IP) {
        append(out, "\n", 1);
        for (const ListedFrame *frame = sample->leaf; frame; frame = frame->caller)
            append_label(out, frame->label);
    }
    if (sample->fields && !event->is_tracepoint)
        g_string_append(out, sample->fields);
    append(out, "\n", 1);
}

/* The frames near a leaf are the ones that the last samples did not have. */
static void prefetch_labels(const ListedFrame *frame)
{
    for (unsigned level = 0; level < PREFETCHED_LEVELS && frame; level++, frame = frame->caller) {
        prefetch((uintptr_t)frame->label);
        prefetch((uintptr_t)frame->label + CACHE_LINE);
    }
}

static void append_samples(const void *script, const ListedSample *const *samples, size_t count,
                           GString *out)
{
    for (size_t i = 0; i < count; i++) {
        if (i + 2 * PREFETCH_DISTANCE < count) {
            prefetch((uintptr_t)samples[i + 2 * PREFETCH_DISTANCE]->leaf);
            prefetch((uintptr_t)samples[i + 2 * PREFETCH_DISTANCE]->leaf - CACHE_LINE);
        }
        if (i + PREFETCH_DISTANCE < count)
            prefetch_labels(samples[i + PREFETCH_DISTANCE]->leaf);
        append_sample(script, samples[i], out);
    }
}

Script *script_new(const Profile *profile, const ScriptOptions *options)
{
    Script *script = g_new(Script, 1);
    *script = (Script){profile, *options, .draft = g_string_new(NULL),
                       .label_chunks = g_ptr_array_new_with_free_func(g_free)};
    return script;
}

void script_free(Script *script)
{
    g_free(script->events);
    g_string_free(script->draft, TRUE);
    g_ptr_array_unref(script->label_chunks);
    g_free(script);
}

Lister script_lister(Script *script)
{
    return (Lister){label_thread, label_address, append_samples, script};
}
