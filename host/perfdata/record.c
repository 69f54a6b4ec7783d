#include "host/perfdata/record.h"

#include <sys/mman.h>

/* Newer than some kernel headers. */
enum {
    FORMAT_LOST = 1 << 4,
    BRANCH_HW_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19,
};

enum {
    WORD = sizeof(uint64_t)
};

static uint64_t payload_size(const PerfRecord *record)
{
    Cursor body = record->body;
    if (record->type == RECORD_AUXTRACE)
        return cursor_u64(&body);
    /* Old simpleperf keeps tracing data inside the record. */
    if (record->type == RECORD_TRACING_DATA && cursor_left(&body) <= WORD)
        return cursor_u32(&body);
    return 0;
}

bool perf_record_take(Cursor *records, PerfRecord *record)
{
    Cursor rest = *records;
    struct perf_event_header header;
    cursor_read(&rest, &header, sizeof header);
    uint64_t size = header.size;
    if (header.type > RECORD_SIMPLEPERF_FIRST)
        size |= (uint64_t)header.misc << 16;
    if (size < sizeof header)
        return false;
    record->type = header.type;
    record->misc = header.misc;
    record->body = cursor_slice(&rest, size - sizeof header);
    record->payload = cursor_slice(&rest, payload_size(record));
    if (rest.failed)
        return false;
    records->at = rest.at;
    return true;
}

const char *perf_record_name(uint32_t type)
{
    static const char *const kernel[] = {NULL,           "MMAP",
                                         "LOST",         "COMM",
                                         "EXIT",         "THROTTLE",
                                         "UNTHROTTLE",   "FORK",
                                         "READ",         "SAMPLE",
                                         "MMAP2",        "AUX",
                                         "ITRACE_START", "LOST_SAMPLES",
                                         "SWITCH",       "SWITCH_CPU_WIDE",
                                         "NAMESPACES",   "KSYMBOL",
                                         "BPF_EVENT",    "CGROUP",
                                         "TEXT_POKE",    "AUX_OUTPUT_HW_ID"};
    static const char *const perf[] = {
        "ATTR",      "EVENT_TYPE",    "TRACING_DATA", "BUILD_ID",       "FINISHED_ROUND",
        "ID_INDEX",  "AUXTRACE_INFO", "AUXTRACE",     "AUXTRACE_ERROR", "THREAD_MAP",
        "CPU_MAP",   "STAT_CONFIG",   "STAT",         "STAT_ROUND",     "EVENT_UPDATE",
        "TIME_CONV", "FEATURE",       "COMPRESSED",   "FINISHED_INIT",  "COMPRESSED2"};
    static const char *const simpleperf[] = {
        NULL,        "KALLSYMS",         "DSO",          "SYMBOL", "SPLIT", "SPLIT_END", "EVENT_ID",
        "CALLCHAIN", "UNWINDING_RESULT", "TRACING_DATA", "DEBUG"};
    if (type < G_N_ELEMENTS(kernel))
        return kernel[type];
    if (type - RECORD_ATTR < G_N_ELEMENTS(perf))
        return perf[type - RECORD_ATTR];
    if (type - RECORD_SIMPLEPERF_FIRST < G_N_ELEMENTS(simpleperf))
        return simpleperf[type - RECORD_SIMPLEPERF_FIRST];
    return NULL;
}

static uint64_t optional_word(Cursor *cursor, uint64_t present)
{
    return present ? cursor_u64(cursor) : 0;
}

static int32_t optional_half(Cursor *cursor, uint64_t present)
{
    return present ? (int32_t)cursor_u32(cursor) : -1;
}

static uint64_t bytes_for(uint64_t fields)
{
    uint64_t size = 0;
    for (; fields; fields &= fields - 1)
        size += WORD;
    return size;
}

static Cursor take_array(Cursor *cursor, uint64_t count, uint64_t item_size)
{
    return cursor_slice(cursor, MIN(count, UINT32_MAX) * item_size);
}

/* Every event of a file keeps the id in the same place. Records that a recorder made up have 0. */
static const PerfEvent *event_of_sample(const PerfFile *file, Cursor body)
{
    if (file->event_count <= 1)
        return file->events;
    const uint64_t fields = file->events[0].attr.sample_type;
    if (!(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
        return file->events;
    if (!(fields & PERF_SAMPLE_IDENTIFIER))
        cursor_take(&body, bytes_for(fields & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                               PERF_SAMPLE_ADDR)));
    const uint64_t id = cursor_u64(&body);
    const PerfEvent *event = perf_file_event_by_id(file, id);
    return event || id ? event : file->events;
}

static inline const struct perf_event_attr *
parse_head(const PerfFile *file, const PerfRecord *record, Cursor *body, PerfSample *sample)
{
    const PerfEvent *event = event_of_sample(file, *body);
    if (!event)
        return NULL;
    const struct perf_event_attr *attr = &event->attr;
    const uint64_t fields = attr->sample_type;
    sample->event = (uint32_t)(event - file->events);
    sample->mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    sample->id = optional_word(body, fields & PERF_SAMPLE_IDENTIFIER);
    sample->ip = optional_word(body, fields & PERF_SAMPLE_IP);
    sample->pid = optional_half(body, fields & PERF_SAMPLE_TID);
    sample->tid = optional_half(body, fields & PERF_SAMPLE_TID);
    sample->time = optional_word(body, fields & PERF_SAMPLE_TIME);
    sample->address = optional_word(body, fields & PERF_SAMPLE_ADDR);
    sample->id |= optional_word(body, fields & PERF_SAMPLE_ID);
    optional_word(body, fields & PERF_SAMPLE_STREAM_ID);
    sample->cpu = optional_half(body, fields & PERF_SAMPLE_CPU);
    optional_half(body, fields & PERF_SAMPLE_CPU);
    sample->period = fields & PERF_SAMPLE_PERIOD ? cursor_u64(body) : attr->sample_period;
    return body->failed ? NULL : attr;
}

bool perf_sample_parse_head(const PerfFile *file, const PerfRecord *record, PerfSample *sample)
{
    Cursor body = record->body;
    return parse_head(file, record, &body, sample) != NULL;
}

static uint64_t time_fields_size(uint64_t format)
{
    return bytes_for(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

static Cursor take_counters(Cursor *body, uint64_t format)
{
    const uint64_t counter_size = WORD + bytes_for(format & (PERF_FORMAT_ID | FORMAT_LOST));
    if (!(format & PERF_FORMAT_GROUP))
        return cursor_slice(body, counter_size + time_fields_size(format));
    const uint64_t count = cursor_u64(body);
    cursor_take(body, time_fields_size(format));
    return take_array(body, count, counter_size);
}

bool perf_sample_next_counter(const PerfFile *file, PerfSample *sample, uint64_t *id,
                              uint64_t *value)
{
    if (!cursor_left(&sample->counters))
        return false;
    const uint64_t format = file->events[sample->event].attr.read_format;
    *value = cursor_u64(&sample->counters);
    if (!(format & PERF_FORMAT_GROUP))
        cursor_take(&sample->counters, time_fields_size(format));
    *id = optional_word(&sample->counters, format & PERF_FORMAT_ID);
    optional_word(&sample->counters, format & FORMAT_LOST);
    return true;
}

static Cursor take_branches(Cursor *body, uint64_t kind)
{
    const uint64_t count = cursor_u64(body);
    optional_word(body, kind & BRANCH_HW_INDEX);
    const Cursor branches = take_array(body, count, sizeof(struct perf_branch_entry));
    if (kind & BRANCH_COUNTERS)
        take_array(body, count, WORD);
    return branches;
}

static Cursor take_stack(Cursor *body)
{
    const uint64_t size = cursor_u64(body);
    Cursor dump = cursor_slice(body, size);
    const uint64_t valid = optional_word(body, size);
    return cursor_slice(&dump, MIN(valid, size));
}

bool perf_sample_parse(const PerfFile *file, const PerfRecord *record, PerfSample *sample)
{
    const Cursor none = {0};
    Cursor body = record->body;
    const struct perf_event_attr *attr = parse_head(file, record, &body, sample);
    if (!attr)
        return false;
    const uint64_t fields = attr->sample_type;
    sample->counters = fields & PERF_SAMPLE_READ ? take_counters(&body, attr->read_format) : none;
    sample->chain =
        fields & PERF_SAMPLE_CALLCHAIN ? take_array(&body, cursor_u64(&body), WORD) : none;
    sample->raw = fields & PERF_SAMPLE_RAW ? cursor_slice(&body, cursor_u32(&body)) : none;
    sample->branches =
        fields & PERF_SAMPLE_BRANCH_STACK ? take_branches(&body, attr->branch_sample_type) : none;
    sample->register_abi = optional_word(&body, fields & PERF_SAMPLE_REGS_USER);
    sample->registers =
        sample->register_abi ? cursor_slice(&body, bytes_for(attr->sample_regs_user)) : none;
    sample->stack = fields & PERF_SAMPLE_STACK_USER ? take_stack(&body) : none;
    sample->traced_chain = TRACED_CHAIN_NONE;
    return !body.failed;
}

static Cursor last_bytes(Cursor body, uint64_t size)
{
    cursor_take(&body, cursor_left(&body) - size);
    return body;
}

PerfTrailer perf_trailer_parse(const PerfFile *file, const PerfRecord *record)
{
    PerfTrailer trailer = {.pid = -1, .tid = -1, .cpu = -1};
    const PerfEvent *event = file->events;
    if (!event || !event->attr.sample_id_all)
        return trailer;
    if (event->attr.sample_type & PERF_SAMPLE_IDENTIFIER) {
        Cursor id = last_bytes(record->body, WORD);
        const PerfEvent *owner = perf_file_event_by_id(file, cursor_u64(&id));
        event = owner ? owner : event;
    }
    const uint64_t fields = event->attr.sample_type &
                            (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                             PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
    Cursor body = last_bytes(record->body, bytes_for(fields));
    trailer.pid = optional_half(&body, fields & PERF_SAMPLE_TID);
    trailer.tid = optional_half(&body, fields & PERF_SAMPLE_TID);
    trailer.time = optional_word(&body, fields & PERF_SAMPLE_TIME);
    cursor_take(&body, bytes_for(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
    trailer.cpu = optional_half(&body, fields & PERF_SAMPLE_CPU);
    trailer.has_time = fields & PERF_SAMPLE_TIME && !body.failed;
    return trailer;
}

bool perf_mmap_parse(const PerfRecord *record, PerfMmap *mmap)
{
    Cursor body = record->body;
    *mmap = (PerfMmap){0};
    mmap->pid = (int32_t)cursor_u32(&body);
    mmap->tid = (int32_t)cursor_u32(&body);
    mmap->start = cursor_u64(&body);
    mmap->length = cursor_u64(&body);
    mmap->pgoff = cursor_u64(&body);
    mmap->protection = record->misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_READ : PROT_EXEC;
    if (record->type == PERF_RECORD_MMAP2) {
        uint8_t identity[IDENTITY_MMAP2_SIZE];
        cursor_read(&body, identity, sizeof identity);
        mmap->identity = identity_read_mmap2(record->misc, identity);
        if (!mmap->identity.kind && !(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
            Cursor inode = last_bytes(cursor_over(identity, sizeof identity), 2ULL * WORD);
            mmap->inode = cursor_u64(&inode);
            mmap->inode_generation = cursor_u64(&inode);
        }
        const uint32_t protection = cursor_u32(&body);
        mmap->protection = protection ? protection : mmap->protection;
        cursor_u32(&body); /* flags */
    }
    mmap->path = cursor_string(&body);
    return !body.failed;
}
