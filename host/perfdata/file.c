#include "host/perfdata/file.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/perfdata/features.h"
#include "host/perfdata/input.h"
#include "host/perfdata/simpleperf.h"
#include "host/perfdata/tracing.h"
#include "proto/memory.h"

enum {
    MAGIC_SIZE = 8,
    STRING_CHUNK_SIZE = 4096,
    RECORD_SIZE_SHIFT = 48 /* of a record header read as a u64 */
};

bool perf_file_has_field(const PerfFile *file, uint64_t field)
{
    for (uint32_t i = 0; i < file->event_count; i++)
        if (file->events[i].attr.sample_type & field)
            return true;
    return false;
}

PerfEvent *perf_file_event_by_id(const PerfFile *file, uint64_t id)
{
    const uint64_t number = intmap_get(&file->event_by_id, id);
    return number ? &file->events[number - 1] : NULL;
}

void perf_file_add_event(PerfFile *file, Cursor attr, Cursor ids)
{
    PerfEvent event = {0};
    cursor_read(&attr, &event.attr, MIN(sizeof event.attr, cursor_left(&attr)));
    ARRAY_PUSH(file->events, file->event_count) = event;
    while (cursor_left(&ids) >= sizeof(uint64_t))
        intmap_put(&file->event_by_id, cursor_u64(&ids), file->event_count);
}

uint32_t perf_file_add_made_event(PerfFile *file, const char *name, uint64_t sample_type)
{
    ARRAY_PUSH(file->events, file->event_count) =
        (PerfEvent){.attr = {.sample_type = sample_type}, .name = name};
    return file->event_count - 1;
}

const char *perf_file_keep_text(PerfFile *file, Cursor text)
{
    if (!cursor_left(&text))
        return "";
    const char *start = (const char *)text.at;
    return g_string_chunk_insert_len(file->strings, start,
                                     (gssize)strnlen(start, cursor_left(&text)));
}

static Cursor keep(PerfFile *file, GBytes *bytes)
{
    g_ptr_array_add(file->storage, bytes);
    return cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

Cursor perf_file_keep_bytes(PerfFile *file, Cursor bytes)
{
    return keep(file, g_bytes_new(bytes.at, cursor_left(&bytes)));
}

static Cursor section_of(Cursor whole, PerfSection section)
{
    cursor_take(&whole, section.offset);
    return cursor_slice(&whole, section.size);
}

static void add_part(PerfFile *file, Cursor records)
{
    ARRAY_PUSH(file->parts, file->part_count) = (PerfPart){.records = records};
}

static bool fail_cut_early(GError **error)
{
    return FAIL(error, STATUS_PARTIAL,
                "it was cut short before its first record; copy or record it again");
}

static bool check_magic(Cursor whole, GError **error)
{
    const size_t size = MIN(cursor_left(&whole), MAGIC_SIZE);
    if (!size)
        return FAIL(error, STATUS_FAILED, "it is empty, not a recording; record again");
    if (memcmp(whole.at, PERF_FILE_MAGIC, size) == 0)
        return true;
    if (size == MAGIC_SIZE && memcmp(whole.at, "2ELIFREP", size) == 0)
        return FAIL(error, STATUS_FAILED,
                    "it comes from a big-endian machine, which devprof does not support; use perf");
    return FAIL(error, STATUS_FAILED,
                "it is not a recording; give a perf.data made by devprof, perf or simpleperf");
}

static bool read_events(PerfFile *file, Cursor whole, const PerfFileHeader *header, GError **error)
{
    Cursor entries = section_of(whole, header->attrs);
    if (entries.failed)
        return fail_cut_early(error);
    if (header->attr_entry_size < PERF_ATTR_SIZE_VER0 + sizeof(PerfSection) ||
        header->attr_entry_size > cursor_left(&entries))
        return FAIL(error, STATUS_FAILED, "its header is damaged; copy or record it again");
    /* Sections that overlap could otherwise make a small file cost quadratic time. */
    uint64_t id_bytes = 0;
    while (cursor_left(&entries) >= header->attr_entry_size && id_bytes <= cursor_left(&whole)) {
        const Cursor attr = cursor_slice(&entries, header->attr_entry_size - sizeof(PerfSection));
        PerfSection section;
        cursor_read(&entries, &section, sizeof section);
        const Cursor ids = section_of(whole, section);
        id_bytes += cursor_left(&ids);
        perf_file_add_event(file, attr, ids);
    }
    return true;
}

/* The copy of the notes that lies just before the data; empty in other tools' files. */
static Cursor find_first_notes(Cursor whole, uint64_t data_offset)
{
    NotesFooter footer;
    Cursor place = section_of(whole, (PerfSection){data_offset - sizeof footer, sizeof footer});
    cursor_read(&place, &footer, sizeof footer);
    if (memcmp(footer.magic, NOTES_MAGIC, sizeof footer.magic) != 0)
        return (Cursor){0};
    return section_of(whole, (PerfSection){data_offset - sizeof footer - footer.size, footer.size});
}

static bool has_feature(const PerfFileHeader *header, unsigned feature)
{
    return header->features[feature / 64] >> feature % 64 & 1;
}

static void find_features(PerfFile *file, Cursor whole, const PerfFileHeader *header, Cursor table)
{
    for (unsigned feature = 0; feature < PERF_FEATURE_COUNT; feature++) {
        if (!has_feature(header, feature))
            continue;
        PerfSection section;
        cursor_read(&table, &section, sizeof section);
        file->features[feature] = section_of(whole, section);
        file->partial |= table.failed || file->features[feature].failed;
    }
}

/* A recorder that dies leaves the header's data size at zero, or in our files at an old value. What
 * follows that much data is then a record, where a finished file has the offset of a feature. */
static bool is_unfinished(const PerfFileHeader *header, bool ours, Cursor after_data)
{
    if (ours && !has_feature(header, NOTES_FEATURE))
        return true;
    const uint64_t next = cursor_u64(&after_data);
    return (ours || !header->data.size) && (after_data.failed || next >> RECORD_SIZE_SHIFT);
}

static bool read_notes(PerfFile *file, Cursor first, GError **error)
{
    const Cursor last = file->features[NOTES_FEATURE];
    const Cursor json = cursor_left(&last) ? last : first;
    file->notes = notes_from_json(json.at, cursor_left(&json), error);
    if (!file->notes)
        return false;
    file->tool = TOOL_DEVPROF;
    file->off_cpu_event = file->notes->off_cpu_event;
    file->partial |= file->notes->partial || !cursor_left(&last);
    return true;
}

static bool read_layout(PerfFile *file, Cursor whole, GError **error)
{
    if (!check_magic(whole, error))
        return false;
    Cursor rest = whole;
    cursor_take(&rest, MAGIC_SIZE);
    if (cursor_u64(&rest) == PERF_PIPE_HEADER_SIZE) {
        add_part(file, rest);
        return true;
    }
    PerfFileHeader header;
    rest = whole;
    cursor_read(&rest, &header, sizeof header);
    rest = whole;
    cursor_take(&rest, MAX(header.data.offset, sizeof header));
    if (rest.failed)
        return fail_cut_early(error);
    if (!read_events(file, whole, &header, error))
        return false;

    const Cursor first_notes = find_first_notes(whole, header.data.offset);
    const bool ours = cursor_left(&first_notes) > 0;
    Cursor after_data = rest;
    const Cursor data = cursor_slice(&after_data, header.data.size);
    if (data.failed || is_unfinished(&header, ours, after_data)) {
        file->partial = true;
        add_part(file, rest);
    } else {
        add_part(file, data);
        find_features(file, whole, &header, after_data);
    }
    if (has_feature(&header, FEATURE_SIMPLEPERF_FILE) ||
        has_feature(&header, FEATURE_SIMPLEPERF_META_INFO))
        file->tool = TOOL_SIMPLEPERF;
    return !ours || read_notes(file, first_notes, error);
}

static bool read_file(PerfFile *file, const char *path, GError **error)
{
    file->fd = input_open(path, error);
    GBytes *bytes = file->fd < 0 ? NULL : input_map_open_file(file->fd, error);
    file->mapped = bytes ? g_bytes_get_data(bytes, NULL) : NULL;
    struct stat status;
    const bool is_stored =
        !g_str_equal(path, "-") ? stat(path, &status) == 0 : fstat(STDIN_FILENO, &status) == 0;
    file->finished_at = is_stored && S_ISREG(status.st_mode)
                            ? status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000
                            : g_get_real_time();
    return bytes && read_layout(file, keep(file, bytes), error);
}

/* perf record --threads writes a header file "data", and bare records in data.0, data.1 and on. */
static bool read_directory(PerfFile *file, const char *path, GError **error)
{
    g_autofree char *header = g_build_filename(path, "data", NULL);
    if (!g_file_test(header, G_FILE_TEST_IS_REGULAR))
        return FAIL(error, STATUS_USAGE, "it is a folder and not a recording; name a file in it");
    if (!read_file(file, header, error))
        return false;
    for (unsigned i = 0;; i++) {
        g_autofree char *part = g_strdup_printf("%s.%u", header, i);
        if (!g_file_test(part, G_FILE_TEST_IS_REGULAR))
            return true;
        GBytes *bytes = input_map(part, error);
        if (!bytes)
            return false;
        add_part(file, keep(file, bytes));
    }
}

static bool read_recording(PerfFile *file, const char *path, GError **error)
{
    const bool is_directory = !g_str_equal(path, "-") && g_file_test(path, G_FILE_TEST_IS_DIR);
    return (is_directory ? read_directory : read_file)(file, path, error);
}

static bool read_archive(PerfFile *file, const char *path, GError **error)
{
    file->archive = archive_unpack(path, error);
    g_autofree char *recording =
        file->archive ? g_build_filename(file->archive->folder, ARCHIVE_RECORDING, NULL) : NULL;
    return recording && read_recording(file, recording, error);
}

PerfFile *perf_file_open(const char *path, GError **error)
{
    const bool is_stdin = g_str_equal(path, "-");
    g_autoptr(PerfFile) file = g_new0(PerfFile, 1);
    file->name = g_strdup(is_stdin ? "standard input" : path);
    file->fd = -1;
    file->off_cpu_event = -1;
    file->facts = g_ptr_array_new_with_free_func(g_free);
    file->build_ids = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    file->embedded_files = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, embedded_file_free);
    file->trace_formats = g_ptr_array_new_with_free_func(trace_format_free);
    file->storage = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    file->strings = g_string_chunk_new(STRING_CHUNK_SIZE);
    if (!(!is_stdin && archive_is_zip(path) ? read_archive : read_recording)(file, path, error)) {
        g_prefix_error(error, "cannot read %s: ", file->name);
        return NULL;
    }
    features_identify_tool(file);
    simpleperf_read_features(file);
    return g_steal_pointer(&file);
}

bool perf_file_check_whole(const PerfFile *file, GError **error)
{
    return !file->partial || FAIL(error, STATUS_PARTIAL, PARTIAL_MESSAGE, file->name);
}

void perf_file_free(PerfFile *file)
{
    for (uint32_t i = 0; i < file->part_count; i++)
        intmap_clear(&file->parts[i].block_sizes);
    if (file->fd >= 0)
        close(file->fd);
    free(file->parts);
    free(file->events);
    intmap_clear(&file->event_by_id);
    g_clear_pointer(&file->notes, notes_free);
    g_clear_pointer(&file->kallsyms, g_bytes_unref);
    g_ptr_array_unref(file->facts);
    g_hash_table_unref(file->build_ids);
    g_hash_table_unref(file->embedded_files);
    g_ptr_array_unref(file->trace_formats);
    g_ptr_array_unref(file->storage);
    g_string_chunk_free(file->strings);
    g_clear_pointer(&file->archive, archive_free);
    g_free(file->name);
    g_free(file);
}
