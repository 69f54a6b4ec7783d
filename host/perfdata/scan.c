#include "host/perfdata/scan.h"

#include "host/perfdata/event_name.h"
#include "host/perfdata/features.h"

enum {
    EVENT_UPDATE_NAME = 2,
    MAX_EVENTS = 1 << 16,
    /* What compressed records may unpack to. A sample counts for no more than is kept of it. */
    MAX_RATIO = 200,
    SIZE_AT_ANY_RATIO = 16 << 20,
    KEPT_OF_SAMPLE = 64,
    LOST_SAMPLES_FILTERED = 1 << 15, /* in misc: dropped on purpose, by a BPF filter */
};

typedef struct {
    PerfFile *file;
    GByteArray *split; /* the pieces so far of a record that simpleperf split */
    uint64_t lost_summary;
} Scan;

static void read_attr(PerfFile *file, Cursor body)
{
    Cursor peek = body;
    cursor_u32(&peek); /* type */
    const uint32_t size = cursor_u32(&peek);
    const Cursor attr = cursor_slice(&body, size ? size : PERF_ATTR_SIZE_VER0);
    if (!attr.failed)
        perf_file_add_event(file, attr, body);
}

static void read_event_update(PerfFile *file, Cursor body)
{
    const uint64_t kind = cursor_u64(&body);
    PerfEvent *event = perf_file_event_by_id(file, cursor_u64(&body));
    if (event && kind == EVENT_UPDATE_NAME)
        event->name = perf_file_keep_text(file, body);
}

static void read_event_ids(PerfFile *file, Cursor body)
{
    for (uint64_t count = cursor_u64(&body); count && !body.failed; count--) {
        const uint64_t index = cursor_u64(&body);
        const uint64_t id = cursor_u64(&body);
        if (!body.failed && index < file->event_count)
            intmap_put(&file->event_by_id, id, index + 1);
    }
}

static void read_feature(PerfFile *file, Cursor body)
{
    const uint64_t feature = cursor_u64(&body);
    if (feature < PERF_FEATURE_COUNT)
        file->features[feature] = perf_file_keep_bytes(file, body);
}

static void read_lost_samples(Scan *scan, const PerfRecord *record)
{
    Cursor body = record->body;
    if (record->misc & LOST_SAMPLES_FILTERED)
        return;
    /* perf ends with totals, without a time, that repeat what the LOST records said. */
    if (scan->file->tool == TOOL_PERF && !perf_trailer_parse(scan->file, record).time)
        scan->lost_summary += cursor_u64(&body);
    else
        scan->file->lost_elsewhere += cursor_u64(&body);
}

static void read_record(Scan *scan, const PerfRecord *record)
{
    PerfFile *file = scan->file;
    Cursor body = record->body;
    switch (record->type) {
    case PERF_RECORD_LOST:
        cursor_u64(&body); /* id */
        file->lost_in_rings += cursor_u64(&body);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        read_lost_samples(scan, record);
        break;
    case RECORD_ATTR:
        read_attr(file, body);
        break;
    case RECORD_EVENT_UPDATE:
        read_event_update(file, body);
        break;
    case RECORD_FEATURE:
        read_feature(file, body);
        break;
    case RECORD_BUILD_ID:
        features_add_build_id(file, record);
        break;
    case RECORD_TRACING_DATA:
    case RECORD_SIMPLEPERF_TRACING_DATA:
        cursor_u32(&body); /* size */
        file->features[FEATURE_TRACING_DATA] =
            perf_file_keep_bytes(file, cursor_left(&record->payload) ? record->payload : body);
        break;
    case RECORD_SIMPLEPERF_KALLSYMS:
        body = cursor_slice(&body, cursor_u32(&body));
        g_clear_pointer(&file->kallsyms, g_bytes_unref);
        file->kallsyms = g_bytes_new(body.at, cursor_left(&body));
        break;
    case RECORD_SIMPLEPERF_EVENT_ID:
        read_event_ids(file, body);
        break;
    default:
        if (!perf_record_name(record->type) && !file->unknown_records++)
            file->first_unknown_type = record->type;
    }
}

static void scan_record(Scan *scan, PerfRecord *record, PerfVisitor visit, void *context)
{
    if (record->type == RECORD_SIMPLEPERF_SPLIT) {
        g_byte_array_append(scan->split, record->body.at, (guint)cursor_left(&record->body));
        return;
    }
    if (record->type == RECORD_SIMPLEPERF_SPLIT_END) {
        Cursor joined =
            perf_file_keep_bytes(scan->file, cursor_over(scan->split->data, scan->split->len));
        g_byte_array_set_size(scan->split, 0);
        if (!perf_record_take(&joined, record)) {
            scan->file->partial = true;
            return;
        }
    }
    if (record->type != PERF_RECORD_SAMPLE)
        read_record(scan, record);
    visit(context, record);
}

static uint64_t proportionate_size(const PerfFile *file)
{
    uint64_t size = SIZE_AT_ANY_RATIO;
    for (uint32_t i = 0; i < file->part_count; i++)
        size += MAX_RATIO * cursor_left(&file->parts[i].records);
    return size;
}

static uint64_t kept_size(const PerfRecord *record)
{
    return record->type == PERF_RECORD_SAMPLE
               ? KEPT_OF_SAMPLE
               : MAX(KEPT_OF_SAMPLE, cursor_left(&record->body) + cursor_left(&record->payload));
}

static bool check_limits(const PerfFile *file, bool is_in_proportion, GError **error)
{
    if (file->event_count > MAX_EVENTS)
        return FAIL(error, STATUS_FAILED,
                    "cannot read %s: it has more than %d events; record fewer", file->name,
                    MAX_EVENTS);
    return is_in_proportion || FAIL(error, STATUS_FAILED,
                                    "cannot read %s: its records unpack to more than %d times its "
                                    "size; record without -z",
                                    file->name, MAX_RATIO);
}

bool perf_file_scan(PerfFile *file, SampleReading reading, PerfVisitor visit, void *context,
                    GError **error)
{
    g_autoptr(GByteArray) split = g_byte_array_new();
    Scan scan = {file, split, 0};
    g_autoptr(BlockReader) reader = block_reader_new(file, reading);
    g_auto(Block) block = {0};
    const uint64_t limit = proportionate_size(file);
    uint64_t size = 0;
    while (check_limits(file, size <= limit, NULL) && block_reader_next(reader, &block))
        for (PerfRecord record; block_next_record(&block, &record); size += kept_size(&record))
            scan_record(&scan, &record, visit, context);
    if (!check_limits(file, size <= limit, error))
        return false;
    file->lost_in_rings = MAX(file->lost_in_rings, scan.lost_summary);
    file->partial |= !file->event_count;

    features_read(file);
    event_names_complete(file);
    return true;
}
