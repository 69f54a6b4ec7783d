#include "host/perfdata/blocks.h"

#include <zstd.h>

#include "host/base/prefetch.h"
#include "host/perfdata/heads.h"
#include "host/perfdata/input.h"

enum {
    BLOCK_SIZE = 1 << 20,
    /* Mapped pages are given back in steps, once the readers are past them. A page fault maps its
     * neighbours too, and a slow reader may still be back there, so the steps overlap. */
    RELEASE_STEP = 4 << 20,
    RELEASE_WINDOW = 64 << 20,
    PREFETCH_DISTANCE = 2048,
    PREFETCHED_LINES = 4,
    PREFETCHED_HEAD = 1536,
};

struct BlockReader {
    GMutex lock;
    PerfFile *file;
    uint32_t next_part;
    uint32_t next_index;
    Cursor rest;     /* of the current part */
    size_t released; /* how far into that part */
    uint8_t *heads;  /* when skimming: stands in for a block of large samples */
    HeadReader *head_reader;
    size_t skimmed_run; /* bytes, since the last block that was not */

    /* A part's compressed records are one stream, and a record inside may straddle two of them. */
    ZSTD_DCtx *stream;
    ZSTD_inBuffer input;
    bool stream_has_output;
    GByteArray *unfinished; /* the start of the next record */
};

BlockReader *block_reader_new(PerfFile *file, SampleReading reading)
{
    BlockReader *reader = g_new0(BlockReader, 1);
    g_mutex_init(&reader->lock);
    reader->file = file;
    if (reading == SAMPLES_SKIMMED) {
        reader->heads = g_malloc0(BLOCK_SIZE + UINT16_MAX);
        reader->head_reader = head_reader_new(file->fd);
    }
    reader->unfinished = g_byte_array_new();
    return reader;
}

void block_reader_free(BlockReader *reader)
{
    ZSTD_freeDCtx(reader->stream);
    g_byte_array_unref(reader->unfinished);
    g_mutex_clear(&reader->lock);
    g_free(reader->heads);
    g_clear_pointer(&reader->head_reader, head_reader_free);
    g_free(reader);
}

static bool is_compressed(const PerfRecord *record)
{
    return record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2;
}

/* Each header's place depends on the one before, and the CPU looks no further than its page. */
static inline void prefetch_records(Cursor records)
{
    for (size_t line = 0; line < PREFETCHED_LINES; line++)
        prefetch((uintptr_t)records.at + PREFETCH_DISTANCE + line * CACHE_LINE);
}

/* A sample with a stack dump is mostly followed by others of its size. Each is read from its start,
 * but its last word says how much of the dump is valid. */
static inline void prefetch_large_records(Cursor records, size_t body_size)
{
    for (size_t at = 0; at < PREFETCHED_HEAD; at += CACHE_LINE)
        prefetch_far((uintptr_t)records.at + at);
    prefetch((uintptr_t)records.at + body_size);
    prefetch((uintptr_t)records.at + sizeof(struct perf_event_header) + 2 * body_size);
}

/* How many bytes of whole, plain records `records` starts with, stopping soon after `limit`. With
 * `ends_at_large`, stops where samples could be skimmed. */
static size_t measure(Cursor records, size_t limit, bool ends_at_large)
{
    const uint8_t *start = records.at;
    size_t size = 0;
    PerfRecord record;
    while (size < limit && perf_record_take(&records, &record) && !is_compressed(&record)) {
        if (ends_at_large && size && record.type == PERF_RECORD_SAMPLE &&
            cursor_left(&record.body) >= LARGE_SAMPLE_SIZE)
            break;
        size = (size_t)(records.at - start);
        prefetch_records(records);
    }
    return size;
}

static void abandon_part(BlockReader *reader)
{
    reader->file->partial = true;
    reader->rest.at = reader->rest.end;
    reader->input.pos = reader->input.size;
    reader->stream_has_output = false;
    g_byte_array_set_size(reader->unfinished, 0);
}

static void take_decompressed(BlockReader *reader, Block *block)
{
    const guint carried = reader->unfinished->len;
    GByteArray *buffer = g_byte_array_sized_new(carried + BLOCK_SIZE);
    g_byte_array_append(buffer, reader->unfinished->data, carried);
    g_byte_array_set_size(buffer, carried + BLOCK_SIZE);
    ZSTD_outBuffer output = {buffer->data, buffer->len, carried};
    const bool failed =
        ZSTD_isError(ZSTD_decompressStream(reader->stream, &output, &reader->input));
    reader->stream_has_output = output.pos == output.size;

    const size_t size = measure(cursor_over(buffer->data, output.pos), SIZE_MAX, false);
    g_byte_array_set_size(reader->unfinished, 0);
    g_byte_array_append(reader->unfinished, buffer->data + size, (guint)(output.pos - size));
    if (failed || reader->unfinished->len > BLOCK_SIZE)
        abandon_part(reader);
    block->buffer = buffer;
    block->start = buffer->data;
    block->rest = cursor_over(buffer->data, size);
}

static void feed_stream(BlockReader *reader, PerfRecord *record)
{
    if (!reader->stream)
        reader->stream = ZSTD_createDCtx();
    Cursor data = record->body;
    if (record->type == RECORD_COMPRESSED2)
        data = cursor_slice(&record->body, cursor_u64(&record->body));
    reader->input = (ZSTD_inBuffer){data.at, cursor_left(&data), 0};
}

static bool can_skim(const BlockReader *reader)
{
    return reader->heads && reader->next_part == 1 &&
           !perf_file_has_field(reader->file, PERF_SAMPLE_READ);
}

/* Copies the heads of the large samples that come next, and returns how many bytes those take. */
static size_t skim(BlockReader *reader)
{
    const uint64_t start = (uint64_t)(reader->rest.at - reader->file->mapped);
    const uint64_t end = start + cursor_left(&reader->rest);
    size_t size = 0;
    for (size_t step = 1; step && size < BLOCK_SIZE; size += step)
        step = head_reader_read(reader->head_reader, start + size, end, reader->heads + size);
    return size;
}

static void take_from_part(BlockReader *reader, Block *block)
{
    IntMap *known_sizes = &reader->file->parts[reader->next_part - 1].block_sizes;
    const uintptr_t address = (uintptr_t)reader->rest.at;
    const size_t skimmed = can_skim(reader) ? skim(reader) : 0;
    size_t size = skimmed ? skimmed : intmap_get(known_sizes, address);
    /* Where large samples come a few at a time, skimming would only make small blocks. */
    if (!size)
        size = measure(reader->rest, BLOCK_SIZE, reader->skimmed_run >= BLOCK_SIZE / 2);
    reader->skimmed_run = skimmed ? reader->skimmed_run + skimmed : 0;
    PerfRecord record;
    if (size) {
        intmap_put(known_sizes, address, size);
        block->start = skimmed ? reader->heads : reader->rest.at;
        block->is_skimmed = skimmed;
        block->rest = cursor_over(block->start, size);
        cursor_take(&reader->rest, size);
    } else if (perf_record_take(&reader->rest, &record)) {
        feed_stream(reader, &record);
    } else {
        abandon_part(reader);
    }
}

/* What to give back now; mostly nothing. */
static Cursor take_stale(BlockReader *reader)
{
    const uint8_t *start = reader->file->parts[reader->next_part - 1].records.at;
    const size_t done = (size_t)(reader->rest.at - start);
    if (done < reader->released + 2ULL * RELEASE_STEP)
        return (Cursor){0};
    reader->released = done - RELEASE_STEP;
    const size_t size = MIN(reader->released, RELEASE_WINDOW);
    return cursor_over(start + reader->released - size, size);
}

static bool start_next_part(BlockReader *reader)
{
    if (reader->unfinished->len)
        abandon_part(reader);
    if (reader->next_part)
        input_release(reader->file->parts[reader->next_part - 1].records);
    if (reader->next_part == reader->file->part_count)
        return false;
    g_clear_pointer(&reader->stream, ZSTD_freeDCtx);
    reader->released = 0;
    reader->rest = reader->file->parts[reader->next_part++].records;
    return true;
}

static bool take_block(BlockReader *reader, Block *block)
{
    while (!cursor_left(&block->rest)) {
        block_release(block);
        if (reader->stream_has_output || reader->input.pos < reader->input.size)
            take_decompressed(reader, block);
        else if (cursor_left(&reader->rest))
            take_from_part(reader, block);
        else if (!start_next_part(reader))
            return false;
    }
    block->index = reader->next_index++;
    return true;
}

bool block_reader_next(BlockReader *reader, Block *block)
{
    block_release(block);
    g_mutex_lock(&reader->lock);
    const bool found = take_block(reader, block);
    const Cursor stale = found ? take_stale(reader) : (Cursor){0};
    g_mutex_unlock(&reader->lock);
    input_release(stale);
    return found;
}

bool block_next_record(Block *block, PerfRecord *record)
{
    record->position = (uint64_t)block->index << 32 | (uint32_t)(block->rest.at - block->start);
    if (!perf_record_take(&block->rest, record))
        return false;
    if (cursor_left(&record->body) < PREFETCH_DISTANCE)
        prefetch_records(block->rest);
    else if (!block->is_skimmed)
        prefetch_large_records(block->rest, cursor_left(&record->body));
    return true;
}

void block_release(Block *block)
{
    if (block->buffer)
        g_byte_array_unref(block->buffer);
    *block = (Block){0};
}
