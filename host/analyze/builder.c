#include "host/analyze/builder.h"

#include "host/base/large.h"

enum {
    ENTRIES_AT_ONCE = 16 /* so that their cache misses overlap */
};

/* From one sampler's indexes to the namer's and the profile's: each plus one, or zero until known.
 */
typedef struct {
    const Sampler *sampler;
    uint32_t *requests;
    uint32_t *frames; /* of the locations that have just one */
    uint32_t *stacks;
    uint32_t *threads;
} Translation;

typedef struct {
    Profile *profile;
    Namer *namer;
    const uint32_t *events; /* the profile's, for each of the file's */
    uint32_t *pending;      /* stacks on the way to the current one that are not translated yet */
} Builder;

static Translation start_translation(Namer *namer, const Sampler *sampler)
{
    const Translation translation = {sampler, g_new0(uint32_t, sampler->table.locations.count),
                                     g_new0(uint32_t, sampler->table.locations.count),
                                     LARGE_ZEROED(uint32_t, sampler->table.stacks.count),
                                     g_new0(uint32_t, sampler->threads.count)};
    translation.stacks[PROFILE_ROOT] = PROFILE_ROOT + 1;
    for (uint32_t i = PROFILE_ROOT + 1; i < sampler->table.stacks.count; i++) {
        const uint32_t location = sampler->table.stacks.at[i].frame;
        if (!translation.requests[location])
            translation.requests[location] =
                namer_request(namer, &sampler->table.locations.at[location].location) + 1;
    }
    return translation;
}

static void translation_clear(void *data)
{
    Translation *translation = data;
    g_free(translation->requests);
    g_free(translation->frames);
    g_free(translation->stacks);
    g_free(translation->threads);
}

static uint32_t push_location(Builder *builder, Translation *translation, uint32_t caller,
                              uint32_t location)
{
    if (translation->frames[location])
        return profile_add_stack(builder->profile, caller, translation->frames[location] - 1);
    uint32_t count = 0;
    const uint32_t *frames =
        namer_frames(builder->namer, translation->requests[location] - 1, &count);
    if (count == 1)
        translation->frames[location] = frames[0] + 1;
    for (uint32_t i = 0; i < count; i++)
        caller = profile_add_stack(builder->profile, caller, frames[i]);
    return caller;
}

static uint32_t translate_stack(Builder *builder, Translation *translation, uint32_t stack)
{
    const HashedStack *stacks = translation->sampler->table.stacks.at;
    uint32_t pending = 0;
    for (; !translation->stacks[stack]; stack = stacks[stack].caller)
        builder->pending[pending++] = stack;
    uint32_t result = translation->stacks[stack] - 1;
    while (pending) {
        stack = builder->pending[--pending];
        result = push_location(builder, translation, result, stacks[stack].frame);
        translation->stacks[stack] = result + 1;
    }
    return result;
}

static uint32_t translate_thread(Builder *builder, Translation *translation, uint32_t index)
{
    if (!translation->threads[index])
        translation->threads[index] =
            namer_thread(builder->namer, translation->sampler->threads.at[index]) + 1;
    return translation->threads[index] - 1;
}

/* Most new stacks have a caller that is known, so where the profile has them is known too. */
static void prefetch_stack(const Builder *builder, const Translation *translation, uint32_t index)
{
    const HashedStack *stack = &translation->sampler->table.stacks.at[index];
    const ProfileStack key = {translation->stacks[stack->caller] - 1,
                              translation->frames[stack->frame] - 1};
    intern_prefetch(&builder->profile->stacks.base, &key, sizeof key);
}

static void add_entries(Builder *builder, Translation *translation, const ProfileEntry *own,
                        uint32_t count)
{
    Profile *profile = builder->profile;
    ProfileEntry entries[ENTRIES_AT_ONCE];
    for (uint32_t i = 0; i < count; i++)
        prefetch_stack(builder, translation, own[i].stack);
    for (uint32_t i = 0; i < count; i++) {
        entries[i] = own[i];
        entries[i].event = builder->events[own[i].event];
        entries[i].thread = translate_thread(builder, translation, own[i].thread);
        entries[i].stack = translate_stack(builder, translation, own[i].stack);
        intern_prefetch(&profile->entries.base, &entries[i], offsetof(ProfileEntry, samples));
    }
    for (uint32_t i = 0; i < count; i++) {
        profile_add_entry(profile, entries[i]);
        const uint32_t leaf = profile->stacks.at[entries[i].stack].frame;
        profile_count_names(profile, profile_unnamed_in(profile, leaf), entries[i].samples);
    }
}

static void add_batch(Builder *builder, Translation *translation, const Batch *batch)
{
    Profile *profile = builder->profile;
    const Sampler *sampler = translation->sampler;
    for (uint32_t i = batch->first_entry; i < batch->entries_end; i += ENTRIES_AT_ONCE)
        add_entries(builder, translation, &sampler->entries.at[i],
                    MIN(ENTRIES_AT_ONCE, batch->entries_end - i));
    const guint count = batch->samples_end - batch->first_sample;
    if (!count)
        return;
    GArray *timeline = g_array_append_vals(
        profile->timeline, &g_array_index(sampler->timeline, ProfileSample, batch->first_sample),
        count);
    ProfileSample *samples = &g_array_index(timeline, ProfileSample, timeline->len - count);
    for (ProfileSample *sample = samples; sample < samples + count; sample++) {
        sample->event = builder->events[sample->event];
        sample->thread = translate_thread(builder, translation, sample->thread);
        sample->stack = translate_stack(builder, translation, sample->stack);
    }
}

static int compare_batches(const void *a, const void *b)
{
    const Batch *first = a;
    const Batch *second = b;
    return (first->number > second->number) - (first->number < second->number);
}

static void reserve_timeline(GArray *timeline, const GArray *batches)
{
    const guint old = timeline->len;
    guint count = old;
    for (guint i = 0; i < batches->len; i++) {
        const Batch *batch = &g_array_index(batches, Batch, i);
        count += batch->samples_end - batch->first_sample;
    }
    large_advise(g_array_set_size(timeline, count)->data, count * sizeof(ProfileSample));
    g_array_set_size(timeline, old);
}

static void add_batches(Builder *builder, GArray *translations)
{
    g_autoptr(GArray) batches = g_array_new(FALSE, FALSE, sizeof(Batch));
    for (guint i = 0; i < translations->len; i++) {
        const GArray *own = g_array_index(translations, Translation, i).sampler->batches;
        g_array_append_vals(batches, own->data, own->len);
    }
    g_array_sort(batches, compare_batches);
    reserve_timeline(builder->profile->timeline, batches);
    for (guint i = 0; i < batches->len; i++) {
        const Batch *batch = &g_array_index(batches, Batch, i);
        Translation *translation = &g_array_index(translations, Translation, 0);
        while (translation->sampler != batch->sampler)
            translation++;
        add_batch(builder, translation, batch);
    }
    profile_sort_timeline(builder->profile);
}

/* The samplers have much in common, so two of them give a fair guess. */
static void reserve_tables(Profile *profile, const GPtrArray *samplers)
{
    uint32_t stacks = 0;
    uint32_t entries = 0;
    for (guint i = 0; i < MIN(samplers->len, 2); i++) {
        const Sampler *sampler = samplers->pdata[i];
        stacks += sampler->table.stacks.count;
        entries += sampler->entries.count;
    }
    intern_reserve(&profile->stacks.base, stacks, sizeof(ProfileStack), sizeof(ProfileStack));
    intern_reserve(&profile->entries.base, entries, offsetof(ProfileEntry, samples),
                   sizeof(ProfileEntry));
}

void builder_run(const Pass *pass)
{
    g_autoptr(GArray) translations = g_array_new(FALSE, FALSE, sizeof(Translation));
    g_array_set_clear_func(translations, translation_clear);
    for (guint i = 0; i < pass->samplers->len; i++) {
        const Translation translation = start_translation(pass->namer, pass->samplers->pdata[i]);
        g_array_append_val(translations, translation);
    }
    namer_resolve(pass->namer, pass->threads);

    g_autofree uint32_t *pending = g_new(uint32_t, WALKER_MAX_DEPTH);
    Builder builder = {pass->profile, pass->namer, pass->events, pending};
    reserve_tables(pass->profile, pass->samplers);
    add_batches(&builder, translations);
}
