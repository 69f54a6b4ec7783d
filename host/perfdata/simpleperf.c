#include "host/perfdata/simpleperf.h"

#include <inttypes.h>

#include "host/perfdata/features.h"

/* The newer encoding is a protobuf message for each file. These are its field numbers. */
enum {
    FILE_PATH = 1,
    FILE_KIND = 2,
    FILE_MIN_ADDRESS = 3,
    FILE_SYMBOL = 4,
    FILE_ELF = 6,
    FILE_MODULE = 7,
    SYMBOL_ADDRESS = 1,
    SYMBOL_SIZE = 2,
    SYMBOL_NAME = 3,
    DETAIL_MIN_OFFSET = 1,
};

enum {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
    WIRE_TYPE_BITS = 3,
};

typedef struct {
    uint64_t number;
    uint64_t value;
    Cursor bytes;
} Field;

static bool take_field(Cursor *message, Field *field)
{
    const uint64_t tag = cursor_varint(message);
    const uint64_t wire_type = tag % (1 << WIRE_TYPE_BITS);
    *field = (Field){.number = tag >> WIRE_TYPE_BITS};
    if (wire_type == WIRE_VARINT)
        field->value = cursor_varint(message);
    else if (wire_type == WIRE_BYTES)
        field->bytes = cursor_slice(message, cursor_varint(message));
    else if (wire_type == WIRE_FIXED64 || wire_type == WIRE_FIXED32)
        field->value = wire_type == WIRE_FIXED64 ? cursor_u64(message) : cursor_u32(message);
    else
        cursor_fail(message);
    return !message->failed;
}

/* Zero or empty if absent, as in protobuf. */
static Field find_field(Cursor message, uint64_t number)
{
    for (Field field; take_field(&message, &field);)
        if (field.number == number)
            return field;
    return (Field){0};
}

static void read_message(PerfFile *file, Cursor message, EmbeddedFile *embedded)
{
    for (Field field; take_field(&message, &field);) {
        if (field.number == FILE_PATH) {
            embedded->path = perf_file_keep_text(file, field.bytes);
        } else if (field.number == FILE_KIND) {
            embedded->kind = (uint32_t)field.value;
        } else if (field.number == FILE_MIN_ADDRESS) {
            embedded->min_address = field.value;
        } else if (field.number == FILE_ELF || field.number == FILE_MODULE) {
            embedded->has_min_offset = true;
            embedded->min_offset = find_field(field.bytes, DETAIL_MIN_OFFSET).value;
        } else if (field.number == FILE_SYMBOL) {
            const EmbeddedSymbol symbol = {
                find_field(field.bytes, SYMBOL_ADDRESS).value,
                find_field(field.bytes, SYMBOL_SIZE).value,
                perf_file_keep_text(file, find_field(field.bytes, SYMBOL_NAME).bytes)};
            g_array_append_val(embedded->symbols, symbol);
        }
    }
}

static void read_struct(Cursor entry, EmbeddedFile *embedded)
{
    embedded->path = cursor_string(&entry);
    embedded->kind = cursor_u32(&entry);
    embedded->min_address = cursor_u64(&entry);
    for (uint32_t count = cursor_u32(&entry); count && !entry.failed; count--) {
        EmbeddedSymbol symbol;
        symbol.address = cursor_u64(&entry);
        symbol.size = cursor_u32(&entry);
        symbol.name = cursor_string(&entry);
        if (!entry.failed)
            g_array_append_val(embedded->symbols, symbol);
    }
    if (embedded->kind == EMBEDDED_ELF || embedded->kind == EMBEDDED_MODULE) {
        embedded->min_offset = cursor_u64(&entry);
        embedded->has_min_offset = !entry.failed && embedded->min_offset != UINT64_MAX;
    }
}

void embedded_file_free(void *embedded)
{
    g_array_unref(((EmbeddedFile *)embedded)->symbols);
    g_free(embedded);
}

static void read_files(PerfFile *file, PerfFeature feature)
{
    Cursor entries = file->features[feature];
    while (cursor_left(&entries)) {
        const Cursor entry = cursor_slice(&entries, cursor_u32(&entries));
        EmbeddedFile *embedded = g_new0(EmbeddedFile, 1);
        embedded->path = "";
        embedded->symbols = g_array_new(FALSE, FALSE, sizeof(EmbeddedSymbol));
        if (feature == FEATURE_SIMPLEPERF_FILE2)
            read_message(file, entry, embedded);
        else
            read_struct(entry, embedded);
        g_hash_table_insert(file->embedded_files, (char *)embedded->path, embedded);
    }
}

const char *simpleperf_meta(const PerfFile *file, const char *key)
{
    Cursor pairs = file->features[FEATURE_SIMPLEPERF_META_INFO];
    while (cursor_left(&pairs)) {
        const char *name = cursor_string(&pairs);
        const char *value = cursor_string(&pairs);
        if (g_str_equal(name, key))
            return value;
    }
    return NULL;
}

char *simpleperf_event_name(const PerfFile *file, const struct perf_event_attr *attr)
{
    const char *list = simpleperf_meta(file, "event_type_info");
    g_autofree char *suffix = g_strdup_printf(",%u,%" PRIu64, attr->type, (uint64_t)attr->config);
    const size_t suffix_length = strlen(suffix);
    for (const char *line = list; line && *line;) {
        const size_t length = strcspn(line, "\n");
        if (length > suffix_length &&
            memcmp(line + length - suffix_length, suffix, suffix_length) == 0)
            return g_strndup(line, length - suffix_length);
        line += length + (line[length] != '\0');
    }
    return NULL;
}

void simpleperf_read_features(PerfFile *file)
{
    read_files(file, FEATURE_SIMPLEPERF_FILE);
    read_files(file, FEATURE_SIMPLEPERF_FILE2);
    features_add_fact(file, "Device", simpleperf_meta(file, "product_props"));
    features_add_fact(file, "Android", simpleperf_meta(file, "android_version"));
    features_add_fact(file, "App", simpleperf_meta(file, "app_package_name"));
    features_add_fact(file, "simpleperf version", simpleperf_meta(file, "simpleperf_version"));
    if (g_strcmp0(simpleperf_meta(file, "trace_offcpu"), "true") != 0)
        return;
    /* --trace-offcpu adds sched:sched_switch after the events that the user chose. */
    for (uint32_t i = 0; i < file->event_count; i++)
        if (file->events[i].attr.type == PERF_TYPE_TRACEPOINT)
            file->off_cpu_event = (int)i;
}
