#include "host/perfdata/tracing.h"

#include <inttypes.h>

#define TRACING_MAGIC "\x17\x08\x44tracing"

typedef struct {
    char *name;
    uint64_t offset, size;
    bool is_signed, is_text, is_array, is_pointer;
    /* The field holds the offset and size of its data, from the start or from the field's end. */
    bool is_indirect, is_relative;
} TraceField;

static void field_clear(void *field)
{
    g_free(((TraceField *)field)->name);
}

void trace_format_free(void *data)
{
    TraceFormat *format = data;
    g_array_unref(format->fields);
    g_free(format->name);
    g_free(format);
}

static uint64_t number_after(const char *line, const char *label)
{
    const char *found = strstr(line, label);
    return found ? g_ascii_strtoull(found + strlen(label), NULL, 10) : 0;
}

/* As in "field:char comm[16]; offset:8; size:16; signed:1;". */
static void add_field(TraceFormat *format, const char *line)
{
    g_autofree char *declaration = g_strndup(line, strcspn(line, ";"));
    const bool is_array = strchr(declaration, '[') != NULL;
    if (g_str_has_suffix(declaration, "]") && is_array)
        *strrchr(declaration, '[') = '\0';
    const char *space = strrchr(declaration, ' ');
    if (!space || g_str_has_prefix(space + 1, "common_"))
        return;
    const TraceField field = {
        .name = g_strdup(space + 1),
        .offset = number_after(line, "offset:"),
        .size = number_after(line, "size:"),
        .is_signed = number_after(line, "signed:") != 0,
        .is_text = is_array && strstr(declaration, "char"),
        .is_array = is_array,
        .is_pointer = strchr(declaration, '*') != NULL,
        .is_indirect = strstr(declaration, "__data_loc") || strstr(declaration, "__rel_loc"),
        .is_relative = strstr(declaration, "__rel_loc") != NULL,
    };
    g_array_append_val(format->fields, field);
}

static TraceFormat *format_parse(const char *system, const char *text)
{
    TraceFormat *format = g_new0(TraceFormat, 1);
    format->fields = g_array_new(FALSE, FALSE, sizeof(TraceField));
    g_array_set_clear_func(format->fields, field_clear);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    const char *name = "";
    for (char **line = lines; *line; line++) {
        g_strstrip(*line);
        if (g_str_has_prefix(*line, "name: "))
            name = *line + strlen("name: ");
        else if (g_str_has_prefix(*line, "ID:"))
            format->id = number_after(*line, "ID:");
        else if (g_str_has_prefix(*line, "field:"))
            add_field(format, *line);
    }
    format->name = g_strconcat(system, ":", name, NULL);
    return format;
}

static void read_system(PerfFile *file, Cursor *data, const char *system)
{
    for (uint32_t count = cursor_u32(data); count && !data->failed; count--) {
        const char *text = perf_file_keep_text(file, cursor_slice(data, cursor_u64(data)));
        g_ptr_array_add(file->trace_formats, format_parse(system, text));
    }
}

void tracing_read_formats(PerfFile *file)
{
    Cursor data = file->features[FEATURE_TRACING_DATA];
    const uint8_t *magic = cursor_take(&data, strlen(TRACING_MAGIC));
    if (!magic || memcmp(magic, TRACING_MAGIC, strlen(TRACING_MAGIC)) != 0)
        return;
    cursor_string(&data); /* version */
    cursor_u16(&data);    /* byte order, size of long */
    cursor_u32(&data);    /* page size */
    for (int header = 0; header < 2; header++) {
        cursor_string(&data);
        cursor_take(&data, cursor_u64(&data));
    }
    read_system(file, &data, "ftrace");
    for (uint32_t count = cursor_u32(&data); count && !data.failed; count--)
        read_system(file, &data, cursor_string(&data));

    g_autoptr(GHashTable) by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < file->trace_formats->len; i++) {
        TraceFormat *format = file->trace_formats->pdata[i];
        g_hash_table_insert(by_id, &format->id, format);
    }
    for (PerfEvent *event = file->events; event != file->events + file->event_count; event++)
        if (event->attr.type == PERF_TYPE_TRACEPOINT)
            event->trace_format = g_hash_table_lookup(by_id, &event->attr.config);
}

static Cursor field_data(const TraceField *field, Cursor raw)
{
    Cursor rest = raw;
    cursor_take(&rest, field->offset);
    Cursor data = cursor_slice(&rest, field->size);
    if (!field->is_indirect)
        return data;
    Cursor *base = field->is_relative ? &rest : &raw;
    cursor_take(base, cursor_u16(&data));
    return cursor_slice(base, cursor_u16(&data));
}

static void append_value(const TraceField *field, Cursor data, GString *out)
{
    const size_t size = cursor_left(&data);
    if (!size)
        return;
    if (field->is_text) {
        const char *text = (const char *)data.at;
        g_string_append_len(out, text, (gssize)strnlen(text, size));
    } else if (field->is_array || size > sizeof(uint64_t)) {
        while (cursor_left(&data))
            g_string_append_printf(out, "%02x", cursor_u8(&data));
    } else {
        uint64_t value = 0;
        cursor_read(&data, &value, size);
        const uint64_t sign = 1ULL << (size * CHAR_BIT - 1);
        if (field->is_signed)
            g_string_append_printf(out, "%" PRId64, (int64_t)((value ^ sign) - sign));
        else
            g_string_append_printf(out, field->is_pointer ? "0x%" PRIx64 : "%" PRIu64, value);
    }
}

void trace_format_append(const TraceFormat *format, Cursor raw, GString *out)
{
    for (guint i = 0; i < format->fields->len; i++) {
        const TraceField *field = &g_array_index(format->fields, TraceField, i);
        g_string_append_printf(out, "%s%s=", i ? " " : "", field->name);
        append_value(field, field_data(field, raw), out);
    }
}
