#include "host/analyze/listing.h"

#include <errno.h>

#include "host/analyze/labeller.h"
#include "host/base/chunks.h"
#include "host/base/parallel.h"
#include "host/profile/merger.h"

enum {
    CHUNK_SAMPLES = 256,
    /* Until batches take this much, one worker reads ahead while the others write. */
    READ_AHEAD_SIZE = 32 << 20,
};

struct Listing {
    const ProfileFilter *filter;
    Profile *profile;
    Lister lister;
    bool *passing_events;
    uint64_t *listed; /* samples, by event */

    /* Of the recording that is being read. */
    Analysis *analysis;
    Pass *pass;
    Labeller *labeller;
    uint32_t reader_count; /* the first workers */

    GMutex lock; /* for all below */
    GCond has_progressed;
    uint32_t busy_readers;
    uint32_t merged_blocks;
    GPtrArray *early_batches; /* by block, for those that wait for an earlier one */
    bool has_blocks;          /* that no worker has taken */
    GHashTable *batches;
    Merger merger;
    size_t batches_size;
    size_t chunk_count;
};

static void merge(Listing *listing, LabelledBatch *batch)
{
    if (!batch->count) {
        labelled_batch_free(batch);
        return;
    }
    g_hash_table_add(listing->batches, batch);
    merger_add(&listing->merger, batch->samples, batch->count);
    listing->batches_size += batch->size;
}

/* Blocks are merged in order, so that nothing depends on the number of workers. */
static void merge_in_turn(Listing *listing, uint32_t number, LabelledBatch *batch)
{
    GPtrArray *early = listing->early_batches;
    g_ptr_array_set_size(early, (int)MAX(early->len, number + 1));
    early->pdata[number] = batch;
    for (; listing->merged_blocks < early->len && early->pdata[listing->merged_blocks];
         listing->merged_blocks++)
        merge(listing, g_steal_pointer(&early->pdata[listing->merged_blocks]));
}

/* Called with the lock, which it drops while it works. */
static void read_block(Listing *listing, uint32_t worker)
{
    listing->busy_readers++;
    g_mutex_unlock(&listing->lock);
    uint32_t number = 0;
    LabelledBatch *batch = pass_sample_block(listing->pass, worker, &number)
                               ? labeller_take_batch(listing->labeller, worker)
                               : NULL;
    g_mutex_lock(&listing->lock);
    if (batch)
        merge_in_turn(listing, number, batch);
    else
        listing->has_blocks = false;
    listing->busy_readers--;
    g_cond_broadcast(&listing->has_progressed);
}

static void read_blocks(void *context, uint32_t worker)
{
    Listing *listing = context;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&listing->lock);
    while (listing->has_blocks)
        read_block(listing, worker);
}

static void end_recording(Listing *listing)
{
    g_clear_pointer(&listing->labeller, labeller_free);
    if (listing->pass)
        pass_finish(listing->pass);
    g_clear_pointer(&listing->pass, pass_free);
    g_clear_pointer(&listing->analysis, analysis_free);
}

/* A hardware trace has no blocks, and a later recording may start at any time. */
static bool read_whole(Listing *listing, GError **error)
{
    Pass *pass = listing->pass;
    parallel_for(listing->reader_count, listing->reader_count, read_blocks, listing);
    if (!pass_decode_trace(pass, error))
        return false;
    pass_add_events(pass);
    merge(listing, labeller_take_batch(listing->labeller, 0));
    return true;
}

static bool start_recording(Listing *listing, const char *path, const SymbolPaths *paths,
                            const AnalysisOptions *options, GError **error)
{
    end_recording(listing);
    listing->analysis = analysis_open(path, paths, error);
    if (listing->analysis)
        listing->pass = analysis_start_pass(listing->analysis, options, listing->profile, error);
    if (!listing->pass)
        return false;
    pass_add_events(listing->pass);
    listing->labeller = labeller_new(listing->pass, listing->filter, &listing->lister);
    /* Where a recording's own symbols lie can depend on which mapping is hit first. */
    listing->reader_count =
        g_hash_table_size(listing->pass->file->embedded_files) ? 1 : listing->pass->samplers->len;
    listing->merged_blocks = 0;
    listing->has_blocks = true;
    return true;
}

Listing *listing_open(const GPtrArray *recordings, const SymbolPaths *paths,
                      const AnalysisOptions *options, const ProfileFilter *filter, Profile *profile,
                      Lister lister, GError **error)
{
    g_autoptr(Listing) listing = g_new(Listing, 1);
    *listing = (Listing){filter,
                         profile,
                         lister,
                         .early_batches = g_ptr_array_new(),
                         .batches = g_hash_table_new_full(NULL, NULL, labelled_batch_free, NULL),
                         .merger = {.item_size = sizeof(LabelledSample)}};
    g_mutex_init(&listing->lock);
    g_cond_init(&listing->has_progressed);
    for (guint i = 0; i < recordings->len; i++) {
        if (!start_recording(listing, recordings->pdata[i], paths, options, error))
            return NULL;
        const TraceIndex *trace = &listing->pass->machine->trace;
        if ((i + 1 < recordings->len || trace->unit_count || trace->fragment_count) &&
            !read_whole(listing, error))
            return NULL;
    }
    listing->passing_events = profile_filter_events(profile, filter, error);
    listing->listed = g_new0(uint64_t, profile->events.count);
    return listing->passing_events ? g_steal_pointer(&listing) : NULL;
}

void listing_free(Listing *listing)
{
    end_recording(listing);
    g_free(listing->passing_events);
    g_free(listing->listed);
    g_ptr_array_unref(listing->early_batches);
    g_hash_table_unref(listing->batches);
    merger_clear(&listing->merger);
    g_cond_clear(&listing->has_progressed);
    g_mutex_clear(&listing->lock);
    g_free(listing);
}

/* Each sample that was taken from the merger must come here once. */
static void release(Listing *listing, const ListedSample *sample)
{
    LabelledBatch *batch = ((const LabelledSample *)sample)->batch;
    if (--batch->count)
        return;
    listing->batches_size -= batch->size;
    g_hash_table_remove(listing->batches, batch);
}

/* Takes samples that no unread block can precede. */
static size_t take_ready(Listing *listing, const ListedSample *samples[CHUNK_SAMPLES])
{
    const Machine *machine = listing->pass->machine;
    const uint64_t last_time = listing->merged_blocks < machine->block_count
                                   ? machine->earliest_from[listing->merged_blocks]
                                   : UINT64_MAX;
    size_t count = 0;
    for (const ListedSample *sample;
         count < CHUNK_SAMPLES && (sample = merger_take(&listing->merger, last_time));) {
        if (listing->passing_events[sample->event]) {
            listing->listed[sample->event]++;
            samples[count++] = sample;
        } else {
            release(listing, sample);
        }
    }
    return count;
}

/* Zero at the end. */
static size_t take_chunk(Listing *listing, uint32_t worker,
                         const ListedSample *samples[CHUNK_SAMPLES], size_t *number)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&listing->lock);
    const bool may_read = worker < listing->reader_count;
    if (may_read && listing->has_blocks && !listing->busy_readers &&
        listing->batches_size < READ_AHEAD_SIZE)
        read_block(listing, worker);
    size_t count;
    while (!(count = take_ready(listing, samples)) &&
           (listing->has_blocks || listing->busy_readers)) {
        if (may_read && listing->has_blocks)
            read_block(listing, worker);
        else
            g_cond_wait(&listing->has_progressed, &listing->lock);
    }
    *number = listing->chunk_count;
    listing->chunk_count += count > 0;
    return count;
}

static bool make_chunk(void *context, uint32_t worker, GString *text, size_t *number)
{
    Listing *listing = context;
    const ListedSample *samples[CHUNK_SAMPLES];
    const size_t count = take_chunk(listing, worker, samples, number);
    listing->lister.append(listing->lister.context, samples, count, text);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&listing->lock);
    for (size_t i = 0; i < count; i++)
        release(listing, samples[i]);
    return count > 0;
}

void listing_write(Listing *listing, FILE *out)
{
    chunks_write_from(make_chunk, listing, listing->pass->threads, out);
    const int failure = errno;
    end_recording(listing);
    for (uint32_t i = 0; i < listing->profile->events.count; i++)
        listing->profile->events.at[i].samples = listing->listed[i];
    errno = failure;
}
