#include "host/analyze/labeller.h"

enum {
    PREFETCH_DISTANCE = 12
};

typedef struct {
    const void *label;
    uint32_t unnamed_in; /* see profile_unnamed_in */
    bool passes;
} Label;

typedef struct {
    Location location;
    Label label;
} KnownAddress;

/* A worker's copy of the labels that it has needed, to read without a lock. */
typedef struct {
    INTERN_TABLE(KnownAddress) addresses;
    uint32_t labelled;
    GArray *threads;          /* Label, for each of the sampler's */
    GArray *frame_addresses;  /* uint32_t, for each frame of the list */
    GArray *samples_by_cause; /* uint64_t, by Label.unnamed_in */
} Worker;

struct Labeller {
    Pass *pass;
    const ProfileFilter *filter;
    const Lister *lister;
    Worker *workers;
    GMutex lock;        /* for the profile, the namer, the lister's labels and this: */
    GArray *by_request; /* Label */
};

Labeller *labeller_new(Pass *pass, const ProfileFilter *filter, const Lister *lister)
{
    Labeller *labeller = g_new(Labeller, 1);
    *labeller = (Labeller){pass, filter, lister, g_new(Worker, pass->samplers->len),
                           .by_request = g_array_new(FALSE, FALSE, sizeof(Label))};
    g_mutex_init(&labeller->lock);
    for (guint i = 0; i < pass->samplers->len; i++)
        labeller->workers[i] =
            (Worker){.threads = g_array_new(FALSE, FALSE, sizeof(Label)),
                     .frame_addresses = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                     .samples_by_cause = g_array_new(FALSE, TRUE, sizeof(uint64_t))};
    return labeller;
}

void labeller_free(Labeller *labeller)
{
    for (guint i = 0; i < labeller->pass->samplers->len; i++) {
        Worker *own = &labeller->workers[i];
        for (guint cause = 0; cause < own->samples_by_cause->len; cause++)
            profile_count_names(labeller->pass->profile, cause,
                                g_array_index(own->samples_by_cause, uint64_t, cause));
        intern_clear(&own->addresses.base);
        g_array_unref(own->threads);
        g_array_unref(own->frame_addresses);
        g_array_unref(own->samples_by_cause);
    }
    g_array_unref(labeller->by_request);
    g_mutex_clear(&labeller->lock);
    g_free(labeller->workers);
    g_free(labeller);
}

static Sampler *sampler_of(const Labeller *labeller, uint32_t worker)
{
    return labeller->pass->samplers->pdata[worker];
}

static void find_addresses(Labeller *labeller, uint32_t worker)
{
    Worker *own = &labeller->workers[worker];
    const RawFrame *frames = sampler_of(labeller, worker)->list->frames;
    const size_t count = sampler_of(labeller, worker)->list->frame_count;
    uint32_t *found = (void *)g_array_set_size(own->frame_addresses, (guint)count)->data;
    for (size_t i = 0; i < count; i++) {
        if (i + 2 * PREFETCH_DISTANCE < count) {
            intern_prefetch(&own->addresses.base, &frames[i + 2 * PREFETCH_DISTANCE],
                            sizeof(Location));
            intern_prefetch_item(&own->addresses.base, &frames[i + PREFETCH_DISTANCE],
                                 sizeof(Location), sizeof(KnownAddress));
        }
        const KnownAddress key = {.location = frames[i].location};
        found[i] = INTERN_BY(own->addresses, &key, sizeof key.location);
    }
}

static Label label_request(const Labeller *labeller, uint32_t request)
{
    const Profile *profile = labeller->pass->profile;
    uint32_t count = 0;
    const uint32_t *frames = namer_frames(labeller->pass->namer, request, &count);
    return (Label){labeller->lister->label_address(labeller->lister->context, frames, count),
                   profile_unnamed_in(profile, frames[count - 1]),
                   profile_filter_admits_frame(profile, labeller->filter, frames[count - 1])};
}

static void label_addresses(Labeller *labeller, Worker *own)
{
    Namer *namer = labeller->pass->namer;
    const uint32_t count = own->addresses.count - own->labelled;
    g_autofree uint32_t *requests = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        requests[i] = namer_request(namer, &own->addresses.at[own->labelled + i].location);
    /* Only reading source lines is worth starting threads. */
    const ProfileDetail *detail = &labeller->pass->profile->detail;
    namer_resolve(namer, detail->lines || detail->inlines ? labeller->pass->threads : 1);
    for (uint32_t i = 0; i < count; i++) {
        if (requests[i] == labeller->by_request->len) {
            const Label label = label_request(labeller, requests[i]);
            g_array_append_val(labeller->by_request, label);
        }
        own->addresses.at[own->labelled++].label =
            g_array_index(labeller->by_request, Label, requests[i]);
    }
}

static void label_what_is_new(Labeller *labeller, uint32_t worker)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&labeller->lock);
    Worker *own = &labeller->workers[worker];
    const Profile *profile = labeller->pass->profile;
    const Sampler *sampler = sampler_of(labeller, worker);
    label_addresses(labeller, own);
    while (own->threads->len < sampler->threads.count) {
        const uint32_t thread =
            namer_thread(labeller->pass->namer, sampler->threads.at[own->threads->len]);
        const Label label = {
            labeller->lister->label_thread(labeller->lister->context, thread),
            .passes = profile_filter_admits_thread(labeller->filter, &profile->threads.at[thread])};
        g_array_append_val(own->threads, label);
    }
    g_array_set_size(own->samples_by_cause, profile->binaries.count + 1);
}

LabelledBatch *labeller_take_batch(Labeller *labeller, uint32_t worker)
{
    Worker *own = &labeller->workers[worker];
    SampleList *list = sampler_of(labeller, worker)->list;
    find_addresses(labeller, worker);
    label_what_is_new(labeller, worker);
    const uint32_t *addresses = (const void *)own->frame_addresses->data;
    ListedFrame *frames = g_new(ListedFrame, list->frame_count);
    for (size_t i = 0; i < list->frame_count; i++) {
        const uint32_t caller = list->frames[i].caller;
        frames[i] = (ListedFrame){own->addresses.at[addresses[i]].label.label,
                                  caller ? &frames[caller - 1] : NULL};
    }
    LabelledBatch *batch = g_malloc(sizeof *batch + list->sample_count * sizeof *batch->samples);
    size_t count = 0;
    for (size_t i = 0; i < list->sample_count; i++) {
        const RawSample *raw = &list->samples[i];
        const Label *leaf = &own->addresses.at[addresses[raw->leaf]].label;
        const Label *thread = &g_array_index(own->threads, Label, raw->thread);
        g_array_index(own->samples_by_cause, uint64_t, leaf->unnamed_in)++;
        if (!leaf->passes || !thread->passes)
            continue;
        LabelledSample *kept = &batch->samples[count++];
        *kept = (LabelledSample){raw->sample, batch};
        kept->sample.event = labeller->pass->events[raw->sample.event];
        kept->sample.thread = thread->label;
        kept->sample.leaf = &frames[raw->leaf];
    }
    const size_t size =
        list->frame_count * sizeof *frames + list->sample_count * sizeof *batch->samples;
    *batch = (LabelledBatch){frames, sample_list_reset(list), size, count};
    return batch;
}

void labelled_batch_free(void *data)
{
    LabelledBatch *batch = data;
    g_free(batch->frames);
    g_clear_pointer(&batch->fields, g_string_chunk_free);
    g_free(batch);
}
