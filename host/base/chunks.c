#include "host/base/chunks.h"

#include <errno.h>
#include <stdatomic.h>

#include "host/base/parallel.h"

enum {
    TEXTS_PER_THREAD = 2
};

typedef struct {
    ChunkSource source;
    void *context;
    FILE *out;
    size_t text_count;

    GMutex lock; /* for all below */
    GCond has_room;
    GPtrArray *spare; /* GString; the last is the likeliest to be in a cache */
    GString **made;   /* a ring, by the chunk's number; NULL where there is nothing to write */
    size_t written;   /* chunks */
    bool is_exhausted;
    int failure;
} Chunks;

/* This and the next are called with the lock, and drop it while they work. */
static void make_next(Chunks *chunks, uint32_t worker)
{
    GString *text = g_ptr_array_steal_index(chunks->spare, chunks->spare->len - 1);
    g_mutex_unlock(&chunks->lock);
    size_t number = 0;
    const bool is_made =
        chunks->source(chunks->context, worker, g_string_truncate(text, 0), &number);
    g_mutex_lock(&chunks->lock);
    chunks->is_exhausted |= !is_made;
    if (is_made)
        chunks->made[number % chunks->text_count] = text;
    else
        g_ptr_array_add(chunks->spare, text);
}

static void write_next(Chunks *chunks, GString *text)
{
    g_mutex_unlock(&chunks->lock);
    const int failure = fwrite(text->str, 1, text->len, chunks->out) != text->len ? errno : 0;
    g_mutex_lock(&chunks->lock);
    chunks->failure = failure;
    chunks->written++;
    g_ptr_array_add(chunks->spare, text);
    g_cond_broadcast(&chunks->has_room);
}

static void work(void *context, uint32_t worker)
{
    Chunks *chunks = context;
    g_mutex_lock(&chunks->lock);
    while (!chunks->failure) {
        GString **oldest = &chunks->made[chunks->written % chunks->text_count];
        if (*oldest)
            write_next(chunks, g_steal_pointer(oldest));
        else if (chunks->is_exhausted)
            break;
        else if (chunks->spare->len)
            make_next(chunks, worker);
        else
            g_cond_wait(&chunks->has_room, &chunks->lock);
    }
    g_mutex_unlock(&chunks->lock);
}

void chunks_write_from(ChunkSource source, void *context, uint32_t threads, FILE *out)
{
    const size_t count = (size_t)threads * TEXTS_PER_THREAD;
    g_autoptr(GPtrArray) spare = g_ptr_array_new();
    g_autofree GString **texts = g_new(GString *, count);
    g_autofree GString **made = g_new0(GString *, count);
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(spare, texts[i] = g_string_new(NULL));
    Chunks chunks = {source, context, out, count, .spare = spare, .made = made};
    g_mutex_init(&chunks.lock);
    g_cond_init(&chunks.has_room);
    parallel_for(threads, threads, work, &chunks);
    g_cond_clear(&chunks.has_room);
    g_mutex_clear(&chunks.lock);
    for (size_t i = 0; i < count; i++)
        g_string_free(texts[i], TRUE);
    if (chunks.failure)
        errno = chunks.failure;
}

typedef struct {
    size_t count, per_chunk;
    ChunkMaker make;
    const void *context;
    atomic_size_t taken; /* chunks */
} Items;

static bool make_of_items(void *context, uint32_t worker, GString *text, size_t *number)
{
    (void)worker;
    Items *items = context;
    *number = atomic_fetch_add(&items->taken, 1);
    const size_t first = *number * items->per_chunk;
    if (first < items->count)
        items->make(items->context, first, MIN(first + items->per_chunk, items->count), text);
    return first < items->count;
}

void chunks_write(size_t item_count, size_t chunk_items, ChunkMaker make, const void *context,
                  FILE *out)
{
    chunks_write_from(make_of_items, &(Items){item_count, chunk_items, make, context, 0},
                      item_count > chunk_items ? parallel_default_threads() : 1, out);
}
