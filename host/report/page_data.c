#include "host/report/page_data.h"

#include "host/base/text.h"
#include "host/profile/diff.h"

enum {
    STRING_CHUNK_SIZE = 1 << 16,
    FINEST_TICK_NS = 1000,
    MAX_TICKS = 2000000, /* finer times cost bytes, and no screen shows them */
    VARINT_BITS = 7,
    VARINT_MORE = 1 << VARINT_BITS,
};

typedef enum {
    COLUMN_STACK,
    COLUMN_TICKS, /* since the track's previous sample */
    COLUMN_SAMPLES,
    COLUMN_WEIGHT,
    COLUMN_COUNT,
} Column;

/* A row of one of the description's lists, by what tells it from the others. */
typedef struct {
    const char *name;
    uint64_t first, second;
} Key;

typedef struct {
    INTERN_TABLE(Key) keys;
    json_t *rows;
} List;

typedef struct {
    uint64_t side;
    uint32_t event, thread;
    uint64_t length, last_tick;
    GString *columns[COLUMN_COUNT];
} Track;

typedef struct {
    bool is_comparison;
    uint64_t tick_ns;
    GStringChunk *strings;
    List events, threads, binaries, functions;
    INTERN_TABLE(ProfileStack) stacks; /* whose frames are rows of `functions` */
    uint32_t *positions;               /* of `stacks`, depth first */
    INTERN_TABLE(Track) tracks;
} Encoder;

json_t *page_data_text(const char *text)
{
    g_autofree char *printable = text_printable(text);
    return json_string_nocheck(printable);
}

static void put_number(GString *column, uint64_t number)
{
    for (; number >= VARINT_MORE; number >>= VARINT_BITS)
        g_string_append_c(column, (char)(number | VARINT_MORE));
    g_string_append_c(column, (char)number);
}

/* True if the key is new, and the caller must append its row. */
static bool find_row(Encoder *encoder, List *list, Key key, uint32_t *index)
{
    key.name = g_string_chunk_insert_const(encoder->strings, key.name);
    *index = INTERN(list->keys, &key);
    return *index == json_array_size(list->rows);
}

static uint32_t add_binary(Encoder *encoder, const ProfileBinary *binary)
{
    uint32_t index;
    const char *kind = binary->is_kernel                ? "kernel"
                       : binary->key.kind == BINARY_JIT ? "jit"
                                                        : "user";
    if (find_row(encoder, &encoder->binaries, (Key){binary->name, binary->is_kernel, 0}, &index))
        json_array_append_new(encoder->binaries.rows,
                              json_pack("{so so ss}", "path", page_data_text(binary->name), "name",
                                        page_data_text(binary->short_name), "kind", kind));
    return index;
}

static uint32_t add_function(Encoder *encoder, const Profile *profile, uint32_t frame)
{
    const ProfileFunction *function = profile_function_of(profile, frame);
    const ProfileBinary *home = profile_binary_of(profile, frame);
    const uint32_t binary = add_binary(encoder, home);
    /* Two builds of a program may have any two paths, and their offsets mean different code. */
    g_autofree char *name = !encoder->is_comparison ? g_strdup(function->name)
                            : function->is_named
                                ? diff_stable_name(function->name)
                                : g_strdup_printf("[no name] (%s)", home->short_name);
    const Key key = {name, encoder->is_comparison ? home->is_kernel : binary, function->is_inlined};
    uint32_t index;
    if (find_row(encoder, &encoder->functions, key, &index))
        json_array_append_new(encoder->functions.rows,
                              json_pack("[oiii]", page_data_text(name), binary, function->is_named,
                                        function->is_inlined));
    return index;
}

static uint32_t add_event(Encoder *encoder, const ProfileEvent *event)
{
    uint32_t index;
    if (find_row(encoder, &encoder->events, (Key){.name = event->name}, &index))
        json_array_append_new(encoder->events.rows,
                              json_pack("{so sb}", "name", page_data_text(event->name), "isTime",
                                        event->unit != UNIT_COUNT));
    return index;
}

static uint32_t add_thread(Encoder *encoder, ProfileThread thread)
{
    if (encoder->is_comparison)
        thread.pid = thread.tid = 0;
    uint32_t index;
    if (find_row(encoder, &encoder->threads, (Key){thread.comm, thread.pid, thread.tid}, &index))
        json_array_append_new(encoder->threads.rows,
                              json_pack("{so si si}", "name", page_data_text(thread.comm), "pid",
                                        thread.pid, "tid", thread.tid));
    return index;
}

/* For each of the profile's stacks that has samples in or below it, the encoder's. For g_free. */
static uint32_t *add_stacks(Encoder *encoder, const Profile *profile)
{
    const ProfileStack *stacks = profile->stacks.at;
    uint32_t *ours = g_new0(uint32_t, profile->stacks.count);
    for (uint32_t i = 0; i < profile->entries.count; i++)
        for (uint32_t at = profile->entries.at[i].stack; at != PROFILE_ROOT && !ours[at];
             at = stacks[at].caller)
            ours[at] = UINT32_MAX;
    g_autofree uint32_t *functions = g_new0(uint32_t, profile->frames.count); /* plus one */
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        if (!ours[i])
            continue;
        uint32_t *function = &functions[stacks[i].frame];
        if (!*function)
            *function = add_function(encoder, profile, stacks[i].frame) + 1;
        const ProfileStack stack = {ours[stacks[i].caller], *function - 1};
        ours[i] = INTERN(encoder->stacks, &stack);
    }
    return ours;
}

static void number_stacks(Encoder *encoder)
{
    const ProfileStack *stacks = encoder->stacks.at;
    const uint32_t count = encoder->stacks.count;
    g_autofree uint32_t *below = g_new0(uint32_t, count);
    for (uint32_t i = count - 1; i != PROFILE_ROOT; i--)
        below[stacks[i].caller] += below[i] + 1;
    g_autofree uint32_t *taken = g_new0(uint32_t, count);
    uint32_t *positions = encoder->positions = g_new0(uint32_t, count);
    for (uint32_t i = 1; i < count; i++) {
        const uint32_t caller = stacks[i].caller;
        positions[i] = positions[caller] + 1 + taken[caller];
        taken[caller] += below[i] + 1;
    }
}

/* Two columns: how many steps lead up from the previous stack to the caller, and the function. */
static void put_stacks(const Encoder *encoder, GString *out)
{
    const ProfileStack *stacks = encoder->stacks.at;
    const uint32_t count = encoder->stacks.count;
    g_autofree uint32_t *order = g_new0(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        order[encoder->positions[i]] = i;
    for (uint32_t i = 1; i < count; i++) {
        uint32_t steps = 0;
        for (uint32_t at = order[i - 1]; at != stacks[order[i]].caller; at = stacks[at].caller)
            steps++;
        put_number(out, steps);
    }
    for (uint32_t i = 1; i < count; i++)
        put_number(out, stacks[order[i]].frame);
}

/* The track of one of a profile's events and threads. */
typedef struct {
    uint32_t event, thread;
    uint64_t track;
} KnownTrack;

typedef struct {
    const Profile *profile;
    uint32_t index;
    uint32_t *stacks;
    INTERN_TABLE(KnownTrack) known;
} Side;

static Track *find_track(Encoder *encoder, Side *side, const ProfileEntry *entry)
{
    const uint32_t count = side->known.count;
    const KnownTrack key = {.event = entry->event, .thread = entry->thread};
    const uint32_t index = INTERN_BY(side->known, &key, offsetof(KnownTrack, track));
    if (index == count) {
        const Track track = {.side = side->index,
                             .event = add_event(encoder, &side->profile->events.at[entry->event]),
                             .thread =
                                 add_thread(encoder, side->profile->threads.at[entry->thread])};
        side->known.at[index].track = INTERN_BY(encoder->tracks, &track, offsetof(Track, length));
    }
    return &encoder->tracks.at[side->known.at[index].track];
}

static void add_sample(Encoder *encoder, Side *side, const ProfileEntry *entry, uint64_t tick)
{
    Track *track = find_track(encoder, side, entry);
    const uint64_t values[COLUMN_COUNT] = {
        [COLUMN_STACK] = encoder->positions[side->stacks[entry->stack]],
        [COLUMN_TICKS] = tick - track->last_tick,
        [COLUMN_SAMPLES] = entry->samples,
        [COLUMN_WEIGHT] = entry->weight,
    };
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        if (!track->length)
            track->columns[column] = g_string_new(NULL);
        put_number(track->columns[column], values[column]);
    }
    track->last_tick = tick;
    track->length++;
}

static void add_samples(Encoder *encoder, Side *side)
{
    const Profile *profile = side->profile;
    /* In the recording's order, so that the page opens on the event that other formats show. */
    for (uint32_t i = 0; i < profile->events.count; i++)
        if (profile->events.at[i].samples)
            add_event(encoder, &profile->events.at[i]);
    for (uint32_t i = 0; !encoder->tick_ns && i < profile->entries.count; i++)
        add_sample(encoder, side, &profile->entries.at[i], 0);
    for (guint i = 0; encoder->tick_ns && i < profile->timeline->len; i++) {
        const ProfileSample *sample = &g_array_index(profile->timeline, ProfileSample, i);
        const ProfileEntry entry = {sample->event, sample->thread, sample->stack, .samples = 1,
                                    .weight = sample->weight};
        const uint64_t start = g_array_index(profile->timeline, ProfileSample, 0).time;
        add_sample(encoder, side, &entry, (sample->time - start) / encoder->tick_ns);
    }
}

/* Zero if the profile has no times to show. */
static uint64_t choose_tick(const Profile *profile)
{
    const GArray *timeline = profile->timeline;
    if (!timeline->len)
        return 0;
    const uint64_t span = g_array_index(timeline, ProfileSample, timeline->len - 1).time -
                          g_array_index(timeline, ProfileSample, 0).time;
    uint64_t tick = FINEST_TICK_NS;
    while (span / tick > MAX_TICKS)
        tick *= 10;
    return span ? tick : 0;
}

/* Frees the tracks' columns. */
static json_t *put_tracks(Encoder *encoder, GString *out)
{
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        for (uint32_t i = 0; i < encoder->tracks.count; i++) {
            g_autoptr(GString) part = encoder->tracks.at[i].columns[column];
            g_string_append_len(out, part->str, (gssize)part->len);
        }
    }
    json_t *rows = json_array();
    for (uint32_t i = 0; i < encoder->tracks.count; i++) {
        const Track *track = &encoder->tracks.at[i];
        json_array_append_new(rows, json_pack("{si si si sI}", "side", (int)track->side, "event",
                                              track->event, "thread", track->thread, "length",
                                              (json_int_t)track->length));
    }
    return rows;
}

static void encode(Encoder *encoder, const Profile *const *profiles, uint32_t count, GString *out)
{
    const ProfileStack root = {PROFILE_ROOT, UINT32_MAX};
    INTERN(encoder->stacks, &root);
    g_autofree Side *sides = g_new0(Side, count);
    for (uint32_t i = 0; i < count; i++)
        sides[i] = (Side){profiles[i], i, .stacks = add_stacks(encoder, profiles[i])};
    number_stacks(encoder);
    put_stacks(encoder, out);
    for (uint32_t i = 0; i < count; i++) {
        add_samples(encoder, &sides[i]);
        intern_clear(&sides[i].known.base);
        g_free(sides[i].stacks);
    }
}

GString *page_data_encode(const Profile *const *profiles, uint32_t count, json_t *description)
{
    g_autoptr(GStringChunk) strings = g_string_chunk_new(STRING_CHUNK_SIZE);
    Encoder encoder = {.is_comparison = count > 1,
                       .tick_ns = count > 1 ? 0 : choose_tick(profiles[0]),
                       .strings = strings};
    const struct {
        const char *name;
        List *list;
    } lists[] = {{"events", &encoder.events},
                 {"threads", &encoder.threads},
                 {"binaries", &encoder.binaries},
                 {"functions", &encoder.functions}};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        json_object_set_new(description, lists[i].name, lists[i].list->rows = json_array());

    GString *columns = g_string_new(NULL);
    encode(&encoder, profiles, count, columns);
    json_object_set_new(description, "tracks", put_tracks(&encoder, columns));
    json_object_set_new(description, "stackCount", json_integer(encoder.stacks.count));
    json_object_set_new(description, "tickNs", json_integer((json_int_t)encoder.tick_ns));

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        intern_clear(&lists[i].list->keys.base);
    intern_clear(&encoder.stacks.base);
    intern_clear(&encoder.tracks.base);
    g_free(encoder.positions);
    return columns;
}
