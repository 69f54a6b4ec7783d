#include "host/perfdata/heads.h"

#include <string.h>
#include <unistd.h>

#include "host/base/parallel.h"

enum {
    STRETCH_SIZE = 32 << 20,
    MIN_RUN = 32, /* of large samples, before more are expected */
    SEARCH_STEP = 4 << 10,
    SEARCH_LIMIT = 256 << 10,
};

typedef struct {
    uint64_t offset;
    uint8_t bytes[SAMPLE_HEAD_SIZE];
} Head;

typedef struct {
    Head heads[STRETCH_SIZE / LARGE_SAMPLE_SIZE];
    size_t count, next;
} Stretch;

struct HeadReader {
    int fd;
    uint32_t threads;
    size_t run;
    uint64_t start, end; /* of the stretches, which follow each other */
    Stretch *stretches;  /* one for each thread */
};

HeadReader *head_reader_new(int fd)
{
    HeadReader *reader = g_new(HeadReader, 1);
    *reader = (HeadReader){.fd = fd, .threads = parallel_default_threads()};
    return reader;
}

void head_reader_free(HeadReader *reader)
{
    g_free(reader->stretches);
    g_free(reader);
}

static size_t size_if_large(const uint8_t *head)
{
    struct perf_event_header header;
    memcpy(&header, head, sizeof header);
    return header.type == PERF_RECORD_SAMPLE && header.size >= LARGE_SAMPLE_SIZE ? header.size : 0;
}

static size_t read_head(int fd, uint64_t offset, uint8_t *head)
{
    return pread(fd, head, SAMPLE_HEAD_SIZE, (off_t)offset) == SAMPLE_HEAD_SIZE
               ? size_if_large(head)
               : 0;
}

/* The next word that looks like the header of a large sample, or UINT64_MAX if none is near. */
static uint64_t search(int fd, uint64_t from)
{
    uint8_t bytes[SEARCH_STEP];
    for (uint64_t offset = from; offset < from + SEARCH_LIMIT &&
                                 pread(fd, bytes, sizeof bytes, (off_t)offset) == sizeof bytes;
         offset += sizeof bytes)
        for (size_t at = 0; at < sizeof bytes; at += sizeof(uint64_t))
            if (size_if_large(bytes + at))
                return offset + at;
    return UINT64_MAX;
}

static void read_stretch(void *context, uint32_t index)
{
    const HeadReader *reader = context;
    Stretch *stretch = &reader->stretches[index];
    stretch->count = stretch->next = 0;
    uint64_t offset = reader->start + (uint64_t)index * STRETCH_SIZE;
    for (const uint64_t end = MIN(offset + STRETCH_SIZE, reader->end); offset < end;) {
        Head *head = &stretch->heads[stretch->count];
        head->offset = offset;
        const size_t size = read_head(reader->fd, offset, head->bytes);
        stretch->count += size != 0;
        offset = size ? offset + size : search(reader->fd, offset + sizeof(uint64_t));
    }
}

static const Head *find_kept(const HeadReader *reader, uint64_t offset)
{
    if (offset < reader->start || offset >= reader->end)
        return NULL;
    Stretch *stretch = &reader->stretches[(offset - reader->start) / STRETCH_SIZE];
    while (stretch->next < stretch->count && stretch->heads[stretch->next].offset < offset)
        stretch->next++;
    const Head *head = &stretch->heads[stretch->next];
    return stretch->next < stretch->count && head->offset == offset ? head : NULL;
}

size_t head_reader_read(HeadReader *reader, uint64_t offset, uint64_t end,
                        uint8_t head[SAMPLE_HEAD_SIZE])
{
    const Head *kept = find_kept(reader, offset);
    const size_t size = kept ? size_if_large(memcpy(head, kept->bytes, SAMPLE_HEAD_SIZE))
                             : read_head(reader->fd, offset, head);
    reader->run = size ? reader->run + 1 : 0;
    if (reader->run >= MIN_RUN && offset >= reader->end && reader->threads > 1 &&
        end - offset > STRETCH_SIZE) {
        if (!reader->stretches)
            reader->stretches = g_new(Stretch, reader->threads);
        reader->start = offset;
        reader->end = MIN(offset + (uint64_t)reader->threads * STRETCH_SIZE, end);
        parallel_for(reader->threads, reader->threads, read_stretch, reader);
    }
    return size <= end - offset ? size : 0;
}
