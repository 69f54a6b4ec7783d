#include "host/perfdata/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/records.h"

typedef struct {
    WireAttr attr;
    PerfSection ids;
} AttrEntry;

struct PerfWriter {
    char *path;
    char *temporary_path; /* NULL once published */
    int fd;
    PerfFileHeader header;
    AttrEntry *entries;
    size_t event_count;
    Buffer records;
    Buffer features[PERF_FEATURE_COUNT];
};

static bool fail(const char *path, GError **error)
{
    const int cause = errno;
    const bool full = cause == ENOSPC || cause == EDQUOT || cause == EFBIG;
    return FAIL(error, cause == ENOENT ? STATUS_USAGE : STATUS_FAILED, "cannot write %s: %s; %s",
                path, g_strerror(cause),
                full ? "make room, or use -o" : "choose another file with -o");
}

static int create_temporary(const char *path, char **temporary_path, GError **error)
{
    *temporary_path = g_strconcat(path, ".XXXXXX", NULL);
    const int fd = g_mkstemp_full(*temporary_path, O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        fail(path, error);
    return fd;
}

bool perf_writer_check(const char *path, GError **error)
{
    struct stat status;
    if (!*path || strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return FAIL(error, STATUS_USAGE,
                    "cannot write '%s': a recording needs a plain file; name one with -o", path);
    g_autofree char *temporary_path = NULL;
    const int fd = create_temporary(path, &temporary_path, error);
    if (fd < 0)
        return false;
    close(fd);
    unlink(temporary_path);
    return true;
}

static bool write_at(PerfWriter *writer, const void *data, size_t size, uint64_t offset,
                     GError **error)
{
    for (size_t done = 0; done < size;) {
        const ssize_t length =
            pwrite(writer->fd, (const uint8_t *)data + done, size - done, (off_t)(offset + done));
        if (length < 0)
            return fail(writer->path, error);
        done += (size_t)length;
    }
    return true;
}

static bool write_header(PerfWriter *writer, GError **error)
{
    return write_at(writer, &writer->header, sizeof writer->header, 0, error);
}

static bool write_attrs(PerfWriter *writer, const WireAttr *attrs, GError **error)
{
    for (size_t i = 0; i < writer->event_count; i++)
        writer->entries[i] = (AttrEntry){
            attrs[i], {sizeof(PerfFileHeader) + i * sizeof(uint64_t), sizeof(uint64_t)}};
    return write_at(writer, writer->entries, writer->header.attrs.size, writer->header.attrs.offset,
                    error);
}

static void put_first_notes(Buffer *out, const Notes *notes)
{
    g_autofree char *json = notes_to_json(notes);
    const size_t start = out->size;
    buffer_printf(out, "%s%*s", json, (int)(-strlen(json) & 7), "");
    const NotesFooter footer = {out->size - start, NOTES_MAGIC};
    buffer_put(out, &footer, sizeof footer);
}

PerfWriter *perf_writer_new(const char *path, const WireAttr *attrs, size_t count,
                            const Notes *notes, GError **error)
{
    g_autoptr(PerfWriter) writer = g_new0(PerfWriter, 1);
    writer->path = g_strdup(path);
    writer->entries = g_new0(AttrEntry, count);
    writer->event_count = count;
    writer->fd = create_temporary(path, &writer->temporary_path, error);
    if (writer->fd < 0)
        return NULL;

    AUTO_BUFFER start = {0};
    PerfFileHeader *header = &writer->header;
    *header = (PerfFileHeader){.size = sizeof *header, .attr_entry_size = sizeof(AttrEntry)};
    memcpy(header->magic, PERF_FILE_MAGIC, sizeof header->magic);
    buffer_zeros(&start, sizeof *header);
    for (size_t i = 0; i < count; i++)
        buffer_u64(&start, i + RECORDS_FIRST_ID);
    header->attrs = (PerfSection){start.size, count * sizeof(AttrEntry)};
    buffer_zeros(&start, header->attrs.size);
    put_first_notes(&start, notes);
    header->data.offset = start.size;
    return write_at(writer, start.data, start.size, 0, error) && write_header(writer, error) &&
                   write_attrs(writer, attrs, error)
               ? g_steal_pointer(&writer)
               : NULL;
}

void perf_writer_free(PerfWriter *writer)
{
    if (writer->fd >= 0) {
        close(writer->fd);
        if (writer->temporary_path)
            unlink(writer->temporary_path);
    }
    for (size_t i = 0; i < PERF_FEATURE_COUNT; i++)
        buffer_clear(&writer->features[i]);
    buffer_clear(&writer->records);
    g_free(writer->entries);
    g_free(writer->temporary_path);
    g_free(writer->path);
    g_free(writer);
}

bool perf_writer_publish(PerfWriter *writer, const WireAttr *attrs, GError **error)
{
    g_autofree char *old_path = g_strconcat(writer->path, ".old", NULL);
    if (!write_attrs(writer, attrs, error))
        return false;
    if (rename(writer->path, old_path) != 0 && errno != ENOENT)
        return fail(old_path, error);
    if (rename(writer->temporary_path, writer->path) != 0)
        return fail(writer->path, error);
    g_clear_pointer(&writer->temporary_path, g_free);
    return true;
}

Buffer *perf_writer_records(PerfWriter *writer)
{
    return &writer->records;
}

uint64_t perf_writer_size(const PerfWriter *writer)
{
    return writer->header.data.offset + writer->header.data.size + writer->records.size;
}

bool perf_writer_flush(PerfWriter *writer, GError **error)
{
    PerfSection *data = &writer->header.data;
    if (!write_at(writer, writer->records.data, writer->records.size, data->offset + data->size,
                  error))
        return false;
    data->size += writer->records.size;
    writer->records.size = 0;
    return write_header(writer, error);
}

Buffer *perf_writer_feature(PerfWriter *writer, unsigned feature)
{
    return &writer->features[feature];
}

void perf_writer_put_string(Buffer *feature, const char *text)
{
    const size_t size = strlen(text) + 1;
    const size_t padding = -size & 7;
    buffer_u32(feature, (uint32_t)(size + padding));
    buffer_string(feature, text);
    buffer_zeros(feature, padding);
}

static void describe_events(PerfWriter *writer, const Notes *notes)
{
    Buffer *out = perf_writer_feature(writer, FEATURE_EVENT_DESC);
    buffer_u32(out, (uint32_t)writer->event_count);
    buffer_u32(out, sizeof(WireAttr));
    for (size_t i = 0; i < writer->event_count; i++) {
        buffer_put(out, &writer->entries[i].attr, sizeof(WireAttr));
        buffer_u32(out, 1);
        perf_writer_put_string(out, notes->event_names[i]);
        buffer_u64(out, i + RECORDS_FIRST_ID);
    }
}

bool perf_writer_finish(PerfWriter *writer, const Notes *notes, GError **error)
{
    if (!perf_writer_flush(writer, error))
        return false;
    describe_events(writer, notes);
    g_autofree char *json = notes_to_json(notes);
    buffer_put(perf_writer_feature(writer, NOTES_FEATURE), json, strlen(json));

    const uint64_t data_end = perf_writer_size(writer);
    uint64_t offset = data_end;
    for (size_t i = 0; i < PERF_FEATURE_COUNT; i++)
        offset += writer->features[i].size ? sizeof(PerfSection) : 0;
    AUTO_BUFFER table = {0};
    AUTO_BUFFER contents = {0};
    for (size_t i = 0; i < PERF_FEATURE_COUNT; i++) {
        const Buffer *feature = &writer->features[i];
        if (!feature->size)
            continue;
        writer->header.features[i / 64] |= 1ULL << (i % 64);
        buffer_put(&table, &(PerfSection){offset + contents.size, feature->size},
                   sizeof(PerfSection));
        buffer_put(&contents, feature->data, feature->size);
    }
    buffer_put(&table, contents.data, contents.size);
    if (write_at(writer, table.data, table.size, data_end, error))
        return write_header(writer, error);
    /* Half a table would read as damaged records. */
    if (ftruncate(writer->fd, (off_t)data_end) != 0)
        g_prefix_error(error, "the recording ends in damage: ");
    return false;
}
