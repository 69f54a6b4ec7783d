#include "proto/records.h"

static size_t record_begin(Buffer *out, uint32_t type, uint16_t misc)
{
    const size_t start = out->size;
    const struct perf_event_header header = {type, misc, 0};
    buffer_put(out, &header, sizeof header);
    return start;
}

static void record_end(Buffer *out, size_t start, const RecordTrailer *trailer)
{
    buffer_zeros(out, -(out->size - start) & 7);
    buffer_put(out, trailer, sizeof *trailer);
    const uint16_t size = (uint16_t)(out->size - start);
    memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

void records_put_mapping(Buffer *out, const RecordMapping *mapping, const RecordTrailer *trailer)
{
    uint16_t misc = mapping->misc;
    uint8_t identity[IDENTITY_MMAP2_SIZE];
    identity_write_mmap2(&mapping->identity, &misc, identity);
    const size_t start = record_begin(out, PERF_RECORD_MMAP2, misc);
    buffer_u32(out, trailer->pid);
    buffer_u32(out, trailer->tid);
    buffer_u64(out, mapping->start);
    buffer_u64(out, mapping->length);
    buffer_u64(out, mapping->pgoff);
    buffer_put(out, identity, sizeof identity);
    buffer_u32(out, mapping->prot);
    buffer_u32(out, mapping->flags);
    buffer_string(out, mapping->path);
    record_end(out, start, trailer);
}

void records_put_comm(Buffer *out, const char *name, bool is_exec, const RecordTrailer *trailer)
{
    const size_t start =
        record_begin(out, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
    buffer_u32(out, trailer->pid);
    buffer_u32(out, trailer->tid);
    buffer_string(out, name);
    record_end(out, start, trailer);
}

void records_put_switch_in(Buffer *out, const RecordTrailer *trailer)
{
    record_end(out, record_begin(out, PERF_RECORD_SWITCH, 0), trailer);
}

void records_put_loss(Buffer *out, uint32_t type, uint64_t count, const RecordTrailer *trailer)
{
    const size_t start = record_begin(out, type, 0);
    if (type == PERF_RECORD_LOST)
        buffer_u64(out, trailer->id);
    buffer_u64(out, count);
    record_end(out, start, trailer);
}

uint64_t records_loss(Cursor record)
{
    struct perf_event_header header;
    cursor_read(&record, &header, sizeof header);
    if (header.type == PERF_RECORD_LOST)
        cursor_u64(&record);
    else if (header.type != PERF_RECORD_LOST_SAMPLES)
        return 0;
    return cursor_u64(&record);
}

RecordTrailer records_trailer(Cursor record)
{
    RecordTrailer trailer;
    cursor_take(&record, cursor_left(&record) - sizeof trailer);
    cursor_read(&record, &trailer, sizeof trailer);
    return trailer;
}
