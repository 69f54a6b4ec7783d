/* Messages that follow each other read as one, with their lists joined. So the profile is written
 * in small parts, and the samples, which spell out every stack, are never all in memory. */
#include "host/report/pprof.h"

#include "host/base/chunks.h"
#include "host/base/large.h"
#include "host/base/text.h"
#include "host/object/places.h"
#include "host/report/gzip_parts.h"
#include "pprof.pb-c.h"

enum {
    PART_SIZE = 1 << 18,
    CHUNK_ENTRIES = 2048,
    PAGE_BYTES = 4096,
    VALUES_PER_EVENT = 2, /* samples, then weight */
};

/* A frame, and if it is inlined the place that holds it. An id is an index plus one. */
typedef struct {
    uint32_t frame, outer_id;
    uint64_t is_written;
} Place;

typedef struct {
    const char *name, *file;
} Function;

typedef struct {
    uint32_t place_id;
    uint32_t outer_stack; /* what called the function that was not inlined */
} Link;

typedef struct {
    const Profile *profile;
    FILE *out;
    GzipSum sum;
    GByteArray *pending;
    GHashTable *string_indexes;
    GPtrArray *strings;
    INTERN_TABLE(Place) places;
    INTERN_TABLE(Function) functions;
    Link *links;              /* by stack */
    Pprof__Mapping *mappings; /* by binary; the id is zero until it is used */
} Writer;

/* What the threads that write samples share. */
typedef struct {
    const Writer *writer;
    size_t value_count;
    size_t *columns;       /* by event */
    int64_t *thread_names; /* by thread */
    int64_t thread_key, pid_key, tid_key;
    GzipSum *sums; /* by chunk */
} Samples;

static void flush(Writer *writer)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    gzip_add_sum(&writer->sum, gzip_pack(writer->pending, packed));
    fwrite(packed->str, 1, packed->len, writer->out);
    g_byte_array_set_size(writer->pending, 0);
}

static void append_part(GByteArray *bytes, const Pprof__Profile *part)
{
    const guint start = bytes->len;
    g_byte_array_set_size(bytes, start + (guint)pprof__profile__get_packed_size(part));
    pprof__profile__pack(part, bytes->data + start);
}

static void write_part(Writer *writer, const Pprof__Profile *part)
{
    append_part(writer->pending, part);
    if (writer->pending->len >= PART_SIZE)
        flush(writer);
}

#define WRITE_ITEM(writer, list, item)                                                             \
    do {                                                                                           \
        typeof(item) pointer = (item);                                                             \
        Pprof__Profile part = PPROF__PROFILE__INIT;                                                \
        part.n_##list = 1;                                                                         \
        part.list = &pointer;                                                                      \
        write_part(writer, &part);                                                                 \
    } while (0)

/* Readers print these to terminals as they are. */
static int64_t add_string(Writer *writer, const char *text)
{
    void *index = NULL;
    if (!text || g_hash_table_lookup_extended(writer->string_indexes, text, NULL, &index))
        return GPOINTER_TO_UINT(index);
    g_hash_table_insert(writer->string_indexes, g_strdup(text),
                        GUINT_TO_POINTER(writer->strings->len));
    g_ptr_array_add(writer->strings, text_printable(text));
    return writer->strings->len - 1;
}

static uint32_t add_function(Writer *writer, uint32_t frame)
{
    const Function key = {profile_function_of(writer->profile, frame)->name,
                          writer->profile->frames.at[frame].file};
    const uint32_t count = writer->functions.count;
    const uint32_t id = INTERN(writer->functions, &key) + 1;
    if (id > count) {
        Pprof__Function function = PPROF__FUNCTION__INIT;
        function.id = id;
        function.name = add_string(writer, key.name);
        function.file = add_string(writer, key.file);
        WRITE_ITEM(writer, functions, &function);
    }
    return id;
}

static bool has_file_offsets(const ProfileBinary *binary)
{
    return binary->key.kind == BINARY_FILE || binary->key.kind == BINARY_VDSO;
}

static Pprof__Mapping *add_mapping(Writer *writer, uint32_t index)
{
    Pprof__Mapping *mapping = &writer->mappings[index];
    if (mapping->id)
        return mapping;
    const ProfileBinary *binary = &writer->profile->binaries.at[index];
    pprof__mapping__init(mapping);
    mapping->id = index + 1;
    if (!has_file_offsets(binary)) {
        mapping->start = binary->key.start;
        mapping->end = binary->key.start + binary->key.length;
        mapping->file_offset = binary->key.pgoff;
    }
    mapping->path = add_string(writer, binary->name);
    if (binary->key.identity.kind == IDENTITY_BUILD_ID)
        mapping->build_id = add_string(writer, places_build_id_text(&binary->key.identity).text);
    /* Or pprof would name the addresses again, from whatever has that path on its machine. */
    mapping->has_functions = true;
    mapping->has_inlines = writer->profile->detail.inlines;
    return mapping;
}

/* Gives an offset's address. A key has only the first of a file's segments, which may hold no code,
 * so the mapping is the pages that were hit. */
static uint64_t place_in_mapping(Pprof__Mapping *mapping, const ProfileBinary *binary,
                                 uint64_t offset)
{
    if (!has_file_offsets(binary))
        return offset;
    const uint64_t base = binary->key.start - MIN(binary->key.pgoff, binary->key.start);
    const uint64_t page = offset - offset % PAGE_BYTES;
    mapping->file_offset = mapping->end ? MIN(mapping->file_offset, page) : page;
    mapping->start = base + mapping->file_offset;
    mapping->end = MAX(mapping->end, base + page + PAGE_BYTES);
    return base + offset;
}

static void write_location(Writer *writer, uint32_t id)
{
    const Profile *profile = writer->profile;
    const ProfileFrame *leaf = &profile->frames.at[writer->places.at[id - 1].frame];
    const uint32_t binary = profile->functions.at[leaf->function].binary;
    Pprof__Mapping *mapping = add_mapping(writer, binary);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t at = id; at; at = writer->places.at[at - 1].outer_id) {
        const uint32_t frame = writer->places.at[at - 1].frame;
        Pprof__Line *line = g_new(Pprof__Line, 1);
        pprof__line__init(line);
        line->function = add_function(writer, frame);
        line->line = profile->frames.at[frame].line;
        mapping->has_files = mapping->has_lines |= line->line != 0;
        g_ptr_array_add(lines, line);
    }
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id;
    location.mapping = mapping->id;
    location.address = place_in_mapping(mapping, &profile->binaries.at[binary], leaf->offset);
    location.n_lines = lines->len;
    location.lines = (Pprof__Line **)lines->pdata;
    WRITE_ITEM(writer, locations, &location);
}

static void find_places(Writer *writer)
{
    const Profile *profile = writer->profile;
    for (uint32_t i = 1; i < profile->stacks.count; i++) {
        const ProfileStack stack = profile->stacks.at[i];
        const bool is_inlined = profile_function_of(profile, stack.frame)->is_inlined;
        const Link caller = writer->links[stack.caller];
        const Place place = {stack.frame, is_inlined ? caller.place_id : 0, false};
        writer->links[i] =
            (Link){INTERN_BY(writer->places, &place, offsetof(Place, is_written)) + 1,
                   is_inlined ? caller.outer_stack : stack.caller};
    }
}

static void write_locations(Writer *writer)
{
    const Profile *profile = writer->profile;
    g_autofree bool *is_done = g_new0(bool, profile->stacks.count);
    is_done[PROFILE_ROOT] = true;
    for (uint32_t i = 0; i < profile->entries.count; i++) {
        for (uint32_t at = profile->entries.at[i].stack; !is_done[at];
             at = writer->links[at].outer_stack) {
            const uint32_t id = writer->links[at].place_id;
            if (!writer->places.at[id - 1].is_written)
                write_location(writer, id);
            writer->places.at[id - 1].is_written = is_done[at] = true;
        }
    }
}

/* `sample` has its values, and room for its locations. */
static void append_sample(const Samples *samples, const ProfileEntry *entry, Pprof__Sample sample,
                          GByteArray *bytes)
{
    const Link *links = samples->writer->links;
    for (uint32_t at = entry->stack; at != PROFILE_ROOT; at = links[at].outer_stack)
        sample.locations[sample.n_locations++] = links[at].place_id;
    const ProfileThread *thread = &samples->writer->profile->threads.at[entry->thread];
    Pprof__Label name = PPROF__LABEL__INIT;
    Pprof__Label pid = name;
    Pprof__Label tid = name;
    name.key = samples->thread_key;
    name.text = samples->thread_names[entry->thread];
    pid.key = samples->pid_key;
    pid.number = thread->pid;
    tid.key = samples->tid_key;
    tid.number = thread->tid;
    Pprof__Label *labels[] = {&name, &pid, &tid};
    sample.n_labels = G_N_ELEMENTS(labels);
    sample.labels = labels;
    Pprof__Sample *list[] = {&sample};
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_samples = G_N_ELEMENTS(list);
    part.samples = list;
    append_part(bytes, &part);
}

static void pack_samples(const void *context, size_t first, size_t end, GString *packed)
{
    const Samples *samples = context;
    const Profile *profile = samples->writer->profile;
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_values = samples->value_count;
    g_autofree uint64_t *locations = sample.locations = g_new(uint64_t, profile->stacks.count);
    g_autofree int64_t *values = sample.values = g_new0(int64_t, sample.n_values);
    for (size_t i = first; i < end; i++) {
        const ProfileEntry *entry = &profile->entries.at[i];
        int64_t *own = &values[samples->columns[entry->event]];
        own[0] = (int64_t)entry->samples;
        own[1] = (int64_t)entry->weight;
        append_sample(samples, entry, sample, bytes);
        own[0] = own[1] = 0;
    }
    samples->sums[first / CHUNK_ENTRIES] = gzip_pack(bytes, packed);
}

static Pprof__ValueType value_type(Writer *writer, const char *name, const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.name = add_string(writer, name);
    type.unit = add_string(writer, unit);
    return type;
}

/* The first event takes the names that tools expect of a CPU profile. */
static void write_event(Writer *writer, const ProfileEvent *event, bool is_first)
{
    g_autofree char *count_name = g_strconcat(event->name, "_samples", NULL);
    Pprof__ValueType count = value_type(writer, is_first ? "samples" : count_name, "count");
    Pprof__ValueType weight =
        value_type(writer, is_first && event->unit == UNIT_RUNNING_NS ? "cpu" : event->name,
                   event->unit == UNIT_COUNT ? "count" : "nanoseconds");
    Pprof__ValueType *types[VALUES_PER_EVENT] = {&count, &weight};
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_sample_types = VALUES_PER_EVENT;
    part.sample_types = types;
    if (is_first) {
        part.default_sample_type = weight.name;
        part.period_type = &weight;
        part.period = (int64_t)(event->weight / event->samples);
    }
    write_part(writer, &part);
}

static void write_samples(Writer *writer)
{
    const Profile *profile = writer->profile;
    const size_t chunk_count = (profile->entries.count + CHUNK_ENTRIES - 1ULL) / CHUNK_ENTRIES;
    g_autofree size_t *columns = g_new0(size_t, profile->events.count);
    g_autofree int64_t *thread_names = g_new0(int64_t, profile->threads.count);
    g_autofree GzipSum *sums = g_new0(GzipSum, chunk_count);
    Samples samples = {writer, .columns = columns, .thread_names = thread_names, .sums = sums};
    for (uint32_t i = 0; i < profile->events.count; i++) {
        if (!profile->events.at[i].samples)
            continue;
        write_event(writer, &profile->events.at[i], samples.value_count == 0);
        columns[i] = samples.value_count;
        samples.value_count += VALUES_PER_EVENT;
    }
    samples.thread_key = add_string(writer, "thread");
    samples.pid_key = add_string(writer, "pid");
    samples.tid_key = add_string(writer, "tid");
    for (uint32_t i = 0; i < profile->entries.count; i++) {
        const uint32_t thread = profile->entries.at[i].thread;
        if (!thread_names[thread])
            thread_names[thread] = add_string(writer, profile->threads.at[thread].comm);
    }
    flush(writer);
    chunks_write(profile->entries.count, CHUNK_ENTRIES, pack_samples, &samples, writer->out);
    for (size_t i = 0; i < chunk_count; i++)
        gzip_add_sum(&writer->sum, sums[i]);
}

/* Readers take the first mapping for the program. */
static void write_mappings(Writer *writer, bool programs)
{
    for (uint32_t i = 0; i < writer->profile->binaries.count; i++) {
        const ProfileBinary *binary = &writer->profile->binaries.at[i];
        const bool is_program =
            binary->key.kind == BINARY_FILE && !strstr(binary->short_name, ".so");
        if (writer->mappings[i].id && is_program == programs)
            WRITE_ITEM(writer, mappings, &writer->mappings[i]);
    }
}

static void write_ending(Writer *writer)
{
    const Profile *profile = writer->profile;
    g_autofree int64_t *comments = g_new(int64_t, profile->facts->len);
    for (guint i = 0; i < profile->facts->len; i++)
        comments[i] = add_string(writer, profile->facts->pdata[i]);
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_comments = profile->facts->len;
    part.comments = comments;
    part.duration_ns = (int64_t)(profile->last_time - profile->first_time);
    part.n_strings = writer->strings->len;
    part.strings = (char **)writer->strings->pdata;
    write_part(writer, &part);
    flush(writer);
    gzip_end(writer->sum, writer->out);
}

bool report_pprof(const Profile *profile, const ReportOptions *options, FILE *out, GError **error)
{
    (void)options;
    (void)error;
    g_autoptr(GByteArray) pending = g_byte_array_new();
    g_autoptr(GHashTable) indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
    g_autofree Link *links = LARGE_ZEROED(Link, profile->stacks.count);
    g_autofree Pprof__Mapping *mappings = g_new0(Pprof__Mapping, profile->binaries.count);
    Writer writer = {profile,
                     out,
                     .pending = pending,
                     .string_indexes = indexes,
                     .strings = strings,
                     .links = links,
                     .mappings = mappings};
    gzip_start(out);
    add_string(&writer, "");
    find_places(&writer);
    write_samples(&writer);
    write_locations(&writer);
    write_mappings(&writer, true);
    write_mappings(&writer, false);
    write_ending(&writer);
    intern_clear(&writer.places.base);
    intern_clear(&writer.functions.base);
    return true;
}
