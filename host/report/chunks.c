#include "host/report/chunks.h"

#include <errno.h>
#include <stdbool.h>

#include "host/base/parallel.h"

enum {
    SLOTS_PER_THREAD = 2
};

typedef struct {
    GString *text;
    bool is_ready; /* made, and no thread is writing it yet */
} Slot;

typedef struct {
    size_t item_count, chunk_items;
    ChunkMaker make;
    const void *context;
    FILE *out;
    size_t slot_count;
    Slot *slots; /* a ring, by the chunk's number */

    GMutex lock;
    GCond has_room;
    size_t taken, written; /* chunks */
    int failure;
} Chunks;

/* This and the next are called with the lock, and drop it while they work. */
static void make_next(Chunks *chunks)
{
    Slot *slot = &chunks->slots[chunks->taken % chunks->slot_count];
    const size_t first = chunks->taken++ * chunks->chunk_items;
    g_mutex_unlock(&chunks->lock);
    chunks->make(chunks->context, first, MIN(first + chunks->chunk_items, chunks->item_count),
                 g_string_truncate(slot->text, 0));
    g_mutex_lock(&chunks->lock);
    slot->is_ready = true;
}

static void write_next(Chunks *chunks, Slot *slot)
{
    slot->is_ready = false;
    g_mutex_unlock(&chunks->lock);
    const bool failed = fwrite(slot->text->str, 1, slot->text->len, chunks->out) != slot->text->len;
    const int failure = failed ? errno : 0;
    g_mutex_lock(&chunks->lock);
    chunks->failure = failure;
    chunks->written++;
    g_cond_broadcast(&chunks->has_room);
}

static void work(void *context, uint32_t worker)
{
    (void)worker;
    Chunks *chunks = context;
    g_mutex_lock(&chunks->lock);
    while (!chunks->failure) {
        Slot *oldest = &chunks->slots[chunks->written % chunks->slot_count];
        if (oldest->is_ready)
            write_next(chunks, oldest);
        else if (chunks->taken * chunks->chunk_items >= chunks->item_count)
            break;
        else if (chunks->taken - chunks->written < chunks->slot_count)
            make_next(chunks);
        else
            g_cond_wait(&chunks->has_room, &chunks->lock);
    }
    g_mutex_unlock(&chunks->lock);
}

void chunks_write(size_t item_count, size_t chunk_items, ChunkMaker make, const void *context,
                  FILE *out)
{
    const uint32_t threads = item_count > chunk_items ? parallel_default_threads() : 1;
    Chunks chunks = {.item_count = item_count,
                     .chunk_items = chunk_items,
                     .make = make,
                     .context = context,
                     .out = out,
                     .slot_count = (size_t)threads * SLOTS_PER_THREAD};
    chunks.slots = g_new0(Slot, chunks.slot_count);
    for (size_t i = 0; i < chunks.slot_count; i++)
        chunks.slots[i].text = g_string_new(NULL);
    g_mutex_init(&chunks.lock);
    g_cond_init(&chunks.has_room);
    parallel_for(threads, threads, work, &chunks);
    g_cond_clear(&chunks.has_room);
    g_mutex_clear(&chunks.lock);
    for (size_t i = 0; i < chunks.slot_count; i++)
        g_string_free(chunks.slots[i].text, TRUE);
    g_free(chunks.slots);
    if (chunks.failure)
        errno = chunks.failure;
}
