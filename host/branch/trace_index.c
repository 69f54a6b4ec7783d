#include "host/branch/trace_index.h"

#include <stdlib.h>

#include "proto/memory.h"

enum {
    MAX_UNITS = 4096,
    HW_ID_SINK_SHIFT = 8,
};

typedef struct TraceChunk {
    uint64_t owner; /* of the buffer */
    uint64_t offset;
    int32_t tid, cpu;
    Cursor bytes;
} TraceChunk;

static uint64_t cpu_owner(int32_t cpu)
{
    return (uint32_t)cpu;
}

static uint64_t thread_owner(int32_t tid)
{
    return 1ULL << 32 | (uint32_t)tid;
}

static bool read_unit(Cursor *body, uint64_t version, TraceUnit *unit)
{
    const uint64_t magic = cursor_u64(body);
    *unit = (TraceUnit){.cpu = (int32_t)cursor_u64(body), .is_ete = magic == ETM_MAGIC_ETE};
    const uint64_t count = version ? cursor_u64(body) : ETM_DEVARCH;
    for (uint64_t i = 0; i < count && !body->failed; i++) {
        const uint32_t value = (uint32_t)cursor_u64(body);
        if (i < ETM_REGISTER_COUNT)
            unit->registers[i] = value;
    }
    /* The higher bits are flags. */
    unit->registers[ETM_TRACEIDR] &= INT8_MAX;
    return !body->failed && (magic == ETM_MAGIC_V4 || magic == ETM_MAGIC_ETE);
}

static void read_info(TraceIndex *index, Cursor body)
{
    index->type = (uint32_t)cursor_u64(&body);
    const uint64_t version = cursor_u64(&body);
    const uint32_t cpus = (uint32_t)cursor_u64(&body);
    cursor_u64(&body); /* snapshot */
    TraceUnit unit;
    while (index->type == AUXTRACE_TYPE_CORESIGHT && index->unit_count < MIN(cpus, MAX_UNITS) &&
           read_unit(&body, version, &unit))
        ARRAY_PUSH(index->units, index->unit_count) = unit;
}

static void read_chunk(TraceIndex *index, const PerfRecord *record)
{
    Cursor cursor = record->body;
    AuxtraceBody body;
    cursor_read(&cursor, &body, sizeof body);
    if (!cursor.failed)
        ARRAY_PUSH(index->chunks, index->chunk_count) =
            (TraceChunk){body.cpu < 0 ? thread_owner(body.tid) : cpu_owner(body.cpu), body.offset,
                         body.tid, body.cpu, record->payload};
}

static void read_fragment(TraceIndex *index, const PerfFile *file, const PerfRecord *record)
{
    Cursor body = record->body;
    const uint64_t offset = cursor_u64(&body);
    const uint64_t size = cursor_u64(&body);
    const uint64_t flags = cursor_u64(&body);
    const PerfTrailer trailer = perf_trailer_parse(file, record);
    const bool is_truncated = flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL);
    if (body.failed || (!size && !is_truncated))
        return;
    ARRAY_PUSH(index->fragments, index->fragment_count) = (TraceFragment){
        .time = trailer.time,
        .position = record->position,
        /* A snapshot gives where it ended. */
        .offset = flags & PERF_AUX_FLAG_OVERWRITE ? offset - MIN(offset, size) : offset,
        .size = size,
        .tid = trailer.tid,
        .cpu = trailer.cpu,
        .is_raw = flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW,
        .is_truncated = is_truncated,
    };
}

static void read_trace_id(TraceIndex *index, const PerfFile *file, const PerfRecord *record)
{
    Cursor body = record->body;
    const uint64_t id = cursor_u64(&body);
    const int32_t cpu = perf_trailer_parse(file, record).cpu;
    for (TraceUnit *unit = index->units; unit < index->units + index->unit_count; unit++) {
        if (unit->cpu != cpu || body.failed)
            continue;
        unit->registers[ETM_TRACEIDR] = id & INT8_MAX;
        unit->sink = (uint32_t)(id >> HW_ID_SINK_SHIFT);
    }
}

/* `between` is how many bytes part the pid from the tid. */
static void read_thread(TraceIndex *index, Cursor body, size_t between)
{
    const uint32_t pid = cursor_u32(&body);
    cursor_take(&body, between);
    const uint32_t tid = cursor_u32(&body);
    if (!body.failed)
        intmap_put(&index->pid_by_tid, tid, (uint64_t)pid + 1);
}

void trace_index_add(TraceIndex *index, const PerfFile *file, const PerfRecord *record)
{
    switch (record->type) {
    case RECORD_AUXTRACE_INFO:
        read_info(index, record->body);
        break;
    case RECORD_AUXTRACE:
        read_chunk(index, record);
        break;
    case PERF_RECORD_AUX:
        read_fragment(index, file, record);
        break;
    case PERF_RECORD_AUX_OUTPUT_HW_ID:
        if (index->unit_count)
            read_trace_id(index, file, record);
        break;
    case PERF_RECORD_COMM:
    case PERF_RECORD_ITRACE_START:
        read_thread(index, record->body, 0);
        break;
    case PERF_RECORD_FORK:
        read_thread(index, record->body, sizeof(uint32_t));
        break;
    default:
        break;
    }
}

static int compare_pairs(uint64_t a, uint64_t a_tie, uint64_t b, uint64_t b_tie)
{
    return a != b ? (a > b) - (a < b) : (a_tie > b_tie) - (a_tie < b_tie);
}

static int compare_chunks(const void *a, const void *b)
{
    const TraceChunk *first = a;
    const TraceChunk *second = b;
    return compare_pairs(first->owner, first->offset, second->owner, second->offset);
}

static int compare_fragments(const void *a, const void *b)
{
    const TraceFragment *first = a;
    const TraceFragment *second = b;
    return compare_pairs(first->time, first->position, second->time, second->position);
}

static Cursor find_bytes(const TraceIndex *index, uint64_t owner, const TraceFragment *fragment)
{
    const TraceChunk key = {.owner = owner, .offset = fragment->offset};
    size_t low = 0;
    for (size_t high = index->chunk_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (compare_chunks(&index->chunks[middle], &key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || index->chunks[low - 1].owner != owner)
        return (Cursor){0};
    Cursor bytes = index->chunks[low - 1].bytes;
    cursor_take(&bytes, fragment->offset - index->chunks[low - 1].offset);
    return cursor_over(bytes.at, MIN(fragment->size, cursor_left(&bytes)));
}

/* Without AUX records, each chunk is a fragment that sees the last mappings. */
static void use_chunks(TraceIndex *index)
{
    for (size_t i = 0; i < index->chunk_count; i++) {
        const TraceChunk *chunk = &index->chunks[i];
        ARRAY_PUSH(index->fragments, index->fragment_count) =
            (TraceFragment){.position = UINT64_MAX,
                            .size = cursor_left(&chunk->bytes),
                            .tid = chunk->tid,
                            .cpu = chunk->cpu,
                            .bytes = chunk->bytes};
    }
}

void trace_index_finish(TraceIndex *index)
{
    if (index->chunk_count)
        qsort(index->chunks, index->chunk_count, sizeof *index->chunks, compare_chunks);
    if (!index->fragment_count) {
        use_chunks(index);
        return;
    }
    qsort(index->fragments, index->fragment_count, sizeof *index->fragments, compare_fragments);
    for (size_t i = 0; i < index->fragment_count; i++) {
        TraceFragment *fragment = &index->fragments[i];
        fragment->bytes = find_bytes(index, cpu_owner(fragment->cpu), fragment);
        if (!cursor_left(&fragment->bytes))
            fragment->bytes = find_bytes(index, thread_owner(fragment->tid), fragment);
    }
}

void trace_index_clear(TraceIndex *index)
{
    free(index->units);
    free(index->fragments);
    free(index->chunks);
    intmap_clear(&index->pid_by_tid);
}

const TraceUnit *trace_index_unit(const TraceIndex *index, const TraceFragment *fragment)
{
    for (size_t i = 0; i < index->unit_count; i++)
        if (index->units[i].cpu == fragment->cpu)
            return &index->units[i];
    return index->units;
}

int32_t trace_index_pid(const TraceIndex *index, int32_t tid)
{
    const uint64_t found = intmap_get(&index->pid_by_tid, (uint32_t)tid);
    return found ? (int32_t)(found - 1) : tid;
}
