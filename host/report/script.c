/* The text of each thread, event and frame is made once, and a sample mostly copies those. */
#include "host/report/script.h"

#include "host/base/text.h"
#include "host/report/chunks.h"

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
    CHUNK_SAMPLES = 256,
    TAIL_COUNT = 2048,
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

typedef struct {
    size_t start, length; /* in Script.pieces */
} Piece;

typedef struct {
    const Profile *profile;
    const ScriptOptions *options;
    GString *pieces;
    Piece *comms, *ids; /* of each thread */
    Piece *events;
    Piece *frames; /* a line of a stack: a tab, the address, and the place */
    GString *out;
} Script;

/* Neighbouring samples share most of their callers, so a chunk remembers where it has put the lines
 * of a stack. They run to the end of some earlier sample's. */
typedef struct {
    uint32_t stack, sample;
    size_t start;
} Tail;

typedef struct {
    Tail by_stack[TAIL_COUNT];
    size_t ends[CHUNK_SAMPLES];
    uint32_t sample_count;
} Tails;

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
                           .branch_lists = options->fields & FIELD_BRSTACK,
                           .timeline = true,
                           .timeline_only = true};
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

static Piece end_piece(const Script *script, size_t start)
{
    return (Piece){start, script->pieces->len - start};
}

static Piece make_frame(const Script *script, uint32_t index)
{
    GString *text = script->pieces;
    const size_t start = text->len;
    const uint32_t fields = script->options->fields;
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
    return end_piece(script, start);
}

static void make_thread(Script *script, uint32_t index)
{
    GString *text = script->pieces;
    const ProfileThread *thread = &script->profile->threads.at[index];
    const uint32_t fields = script->options->fields;
    size_t start = text->len;
    text_append_printable(text, thread->comm);
    g_string_append_c(text, ' ');
    script->comms[index] = end_piece(script, start);
    start = text->len;
    if (fields & FIELD_PID && fields & FIELD_TID)
        g_string_append_printf(text, "%5d/%-5d ", thread->pid, thread->tid);
    else if (fields & (FIELD_PID | FIELD_TID))
        g_string_append_printf(text, "%5d ", fields & FIELD_PID ? thread->pid : thread->tid);
    script->ids[index] = end_piece(script, start);
}

static void make_events(Script *script)
{
    const Profile *profile = script->profile;
    size_t width = 0;
    for (uint32_t i = 0; i < profile->events.count; i++)
        width = MAX(width, strlen(profile->events.at[i].name));
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const size_t start = script->pieces->len;
        g_autofree char *name = text_printable(profile->events.at[i].name);
        g_string_append_printf(script->pieces, "%*s: ", (int)width, name);
        script->events[i] = end_piece(script, start);
    }
}

static inline void put(const Script *script, Piece piece)
{
    append(script->out, script->pieces->str + piece.start, piece.length);
}

static void put_time(const Script *script, uint64_t time)
{
    const bool nanoseconds = script->options->nanoseconds;
    append_number(script->out, time / NS_PER_SECOND, 10, SECONDS_WIDTH, ' ');
    append(script->out, ".", 1);
    append_number(script->out, time % NS_PER_SECOND / (nanoseconds ? 1 : NS_PER_US), 10,
                  nanoseconds ? NS_DIGITS : US_DIGITS, '0');
    append(script->out, ": ", 2);
}

static void put_head(const Script *script, const ProfileSample *sample, uint32_t fields,
                     bool with_stack)
{
    GString *out = script->out;
    if (fields & FIELD_COMM) {
        const Piece comm = script->comms[sample->thread];
        for (size_t width = comm.length - 1; !with_stack && width < COMM_WIDTH; width++)
            g_string_append_c(out, ' ');
        put(script, comm);
    }
    put(script, script->ids[sample->thread]);
    if (fields & FIELD_CPU && sample->cpu >= 0) {
        append_number(g_string_append_c(out, '['), (uint64_t)sample->cpu, 10, CPU_DIGITS, '0');
        append(out, "] ", 2);
    }
    if (fields & FIELD_TIME && script->profile->last_time)
        put_time(script, sample->time);
    if (fields & FIELD_PERIOD) {
        append_number(out, sample->weight, 10, PERIOD_WIDTH, ' ');
        append(out, " ", 1);
    }
    if (fields & FIELD_EVENT)
        put(script, script->events[sample->event]);
    if (fields & FIELD_TRACE && sample->fields &&
        script->profile->events.at[sample->event].is_tracepoint)
        text_append_printable(out, sample->fields);
}

static void end_sample(const Script *script, const ProfileSample *sample)
{
    if (sample->fields && !script->profile->events.at[sample->event].is_tracepoint)
        g_string_append(script->out, sample->fields);
    append(script->out, "\n", 1);
}

static void put_stack(const Script *script, Tails *tails, uint32_t stack)
{
    const ProfileStack *stacks = script->profile->stacks.at;
    GString *out = script->out;
    for (; stack != PROFILE_ROOT; stack = stacks[stack].caller) {
        Tail *tail = &tails->by_stack[stack % TAIL_COUNT];
        if (tail->stack == stack) {
            const size_t length = tails->ends[tail->sample] - tail->start;
            char *copy = extend(out, length);
            memcpy(copy, out->str + tail->start, length);
            break;
        }
        *tail = (Tail){stack, tails->sample_count, out->len};
        put(script, script->frames[stacks[stack].frame]);
    }
    tails->ends[tails->sample_count++] = out->len;
}

static void put_sample(const Script *script, Tails *tails, const ProfileSample *sample)
{
    const ProfileEvent *event = &script->profile->events.at[sample->event];
    const ProfileStack *stacks = script->profile->stacks.at;
    const bool with_stack = event->has_stacks && !script->options->hide_stacks;
    uint32_t fields = script->options->fields;
    if (script->options->is_default && event->is_tracepoint)
        fields &= ~(uint32_t)(FIELD_PERIOD | (with_stack ? 0 : FIELD_IP));
    put_head(script, sample, fields, with_stack);
    if (fields & FIELD_IP && !with_stack) {
        const Piece frame = script->frames[stacks[sample->stack].frame];
        const size_t skipped = 1 + ADDRESS_WIDTH;
        append_number(script->out, sample->ip, 16, 1 + ADDRESS_WIDTH, ' ');
        put(script, (Piece){frame.start + skipped, frame.length - skipped - 1});
    } else if (fields & FIELD_IP) {
        append(script->out, "\n", 1);
        put_stack(script, tails, sample->stack);
    }
    end_sample(script, sample);
}

/* The frames near a leaf are the ones that the last samples did not have. */
static void prefetch_frames(const Script *script, const ProfileSample *samples, size_t count)
{
    const ProfileStack *stacks = script->profile->stacks.at;
    uint32_t frames[CHUNK_SAMPLES * PREFETCHED_LEVELS];
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t stack = samples[i].stack;
        for (unsigned level = 0; level < PREFETCHED_LEVELS && stack != PROFILE_ROOT; level++) {
            frames[found++] = stacks[stack].frame;
            stack = stacks[stack].caller;
        }
    }
    for (size_t i = 0; i < found; i++) {
        const Piece piece = script->frames[frames[i]];
        prefetch((uintptr_t)script->pieces->str + piece.start);
        prefetch((uintptr_t)script->pieces->str + piece.start + piece.length - 1);
    }
}

static void make_chunk(const void *context, size_t first, size_t end, GString *text)
{
    Script script = *(const Script *)context;
    script.out = text;
    prefetch_frames(&script, &g_array_index(script.profile->timeline, ProfileSample, first),
                    end - first);
    Tails tails = {0};
    for (size_t i = first; i < end; i++)
        put_sample(&script, &tails, &g_array_index(script.profile->timeline, ProfileSample, i));
}

void script_write(const Profile *profile, const ScriptOptions *options, FILE *out)
{
    g_autoptr(GString) pieces = g_string_new(NULL);
    g_autofree Piece *comms = g_new0(Piece, profile->threads.count);
    g_autofree Piece *ids = g_new0(Piece, profile->threads.count);
    g_autofree Piece *events = g_new0(Piece, profile->events.count);
    g_autofree Piece *frames = g_new0(Piece, profile->frames.count);
    Script script = {profile, options, pieces, comms, ids, events, frames, NULL};
    for (uint32_t i = 0; i < profile->threads.count; i++)
        make_thread(&script, i);
    for (uint32_t i = 0; i < profile->frames.count; i++)
        frames[i] = make_frame(&script, i);
    make_events(&script);
    chunks_write(profile->timeline->len, CHUNK_SAMPLES, make_chunk, &script, out);
}
