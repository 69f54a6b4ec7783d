#include "host/profile/profile.h"

#include "host/base/large.h"
#include "host/profile/merger.h"
#include "proto/memory.h"

enum {
    STRING_CHUNK_SIZE = 1 << 16
};

Profile *profile_new(ProfileDetail detail)
{
    Profile *profile = g_new0(Profile, 1);
    profile->detail = detail;
    profile->timeline = g_array_new(FALSE, FALSE, sizeof(ProfileSample));
    profile->notes = g_ptr_array_new_with_free_func(g_free);
    profile->facts = g_ptr_array_new();
    profile->strings = g_string_chunk_new(STRING_CHUNK_SIZE);
    profile_add_stack(profile, PROFILE_ROOT, UINT32_MAX);
    return profile;
}

void profile_free(Profile *profile)
{
    intern_clear(&profile->events.base);
    intern_clear(&profile->threads.base);
    intern_clear(&profile->binaries.base);
    intern_clear(&profile->functions.base);
    intern_clear(&profile->frames.base);
    intern_clear(&profile->stacks.base);
    intern_clear(&profile->entries.base);
    intern_clear(&profile->quality.stops.base);
    g_array_unref(profile->timeline);
    g_ptr_array_unref(profile->facts);
    g_ptr_array_unref(profile->notes);
    g_string_chunk_free(profile->strings);
    g_free(profile);
}

const char *profile_string(Profile *profile, const char *text)
{
    return text ? g_string_chunk_insert_const(profile->strings, text) : NULL;
}

uint32_t profile_add_event(Profile *profile, ProfileEvent event)
{
    event.name = profile_string(profile, event.name);
    return INTERN_BY(profile->events, &event, offsetof(ProfileEvent, unit));
}

uint32_t profile_add_thread(Profile *profile, ProfileThread thread)
{
    thread.comm = profile_string(profile, thread.comm);
    return INTERN(profile->threads, &thread);
}

/* As perf shows it: the last part of a path, and a module as "[name]". */
static const char *short_name_of(Profile *profile, const char *name, BinaryKind kind)
{
    const char *slash = strrchr(name, '/');
    if (name[0] == '[' || !slash || !slash[1])
        return profile_string(profile, name);
    const char *suffix = kind == BINARY_MODULE ? strstr(slash, ".ko") : NULL;
    if (!suffix)
        return profile_string(profile, slash + 1);
    g_autofree char *module = g_strdup_printf("[%.*s]", (int)(suffix - slash - 1), slash + 1);
    return profile_string(profile, g_strdelimit(module, "-", '_'));
}

uint32_t profile_add_binary(Profile *profile, const char *name, const BinaryKey *key,
                            bool is_kernel)
{
    /* The kernel's addresses in no mapping are not the program's, though they share a name. */
    const bool is_known = identity_is_known(&key->identity);
    ProfileBinary binary = {
        .name = profile_string(profile, name),
        .identity = profile_string(
            profile, is_kernel && !is_known ? "" : identity_text(&key->identity).text),
        .short_name = short_name_of(profile, name, key->kind),
        .key = *key,
        .is_kernel = is_kernel,
    };
    binary.key.path = profile_string(profile, key->path);
    binary.key.reference_symbol = profile_string(profile, key->reference_symbol);
    return INTERN_BY(profile->binaries, &binary, offsetof(ProfileBinary, short_name));
}

uint32_t profile_add_function(Profile *profile, ProfileFunction function)
{
    function.name = profile_string(profile, function.name);
    return INTERN(profile->functions, &function);
}

uint32_t profile_add_frame(Profile *profile, ProfileFrame frame)
{
    if (profile->detail.addresses || profile->detail.lines) {
        frame.file = profile_string(profile, frame.file);
        return INTERN(profile->frames, &frame);
    }
    /* A frame is then just its function, and can share its index. */
    while (profile->frames.count <= frame.function) {
        const ProfileFrame next = {.function = profile->frames.count};
        ARRAY_PUSH(profile->frames.at, profile->frames.count) = next;
    }
    return frame.function;
}

uint32_t profile_add_stack(Profile *profile, uint32_t caller, uint32_t frame)
{
    const ProfileStack stack = {caller, frame};
    return INTERN(profile->stacks, &stack);
}

void profile_add_entry(Profile *profile, ProfileEntry entry)
{
    const ProfileEntry empty = {entry.event, entry.thread, entry.stack, entry.cpu, 0, 0};
    const uint32_t index = INTERN_BY(profile->entries, &empty, offsetof(ProfileEntry, samples));
    profile->entries.at[index].samples += entry.samples;
    profile->entries.at[index].weight += entry.weight;
    ProfileEvent *event = &profile->events.at[entry.event];
    event->samples += entry.samples;
    event->weight += entry.weight;
    event->whole_weight += entry.weight;
}

void profile_count_names(Profile *profile, uint32_t unnamed_in, uint64_t samples)
{
    if (unnamed_in)
        profile->binaries.at[unnamed_in - 1].unnamed_samples += samples;
    else
        profile->quality.named_samples += samples;
    profile->quality.samples += samples;
}

void profile_add_note(Profile *profile, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    /* Each recording of a folder may have the same to say. */
    if (!g_ptr_array_find_with_equal_func(profile->notes, note, g_str_equal, NULL))
        g_ptr_array_add(profile->notes, g_steal_pointer(&note));
}

void profile_add_stop(Profile *profile, ProfileStop stop)
{
    const ProfileStop empty = {profile_string(profile, stop.cause), stop.binary,
                               profile_string(profile, stop.fix), 0};
    const uint32_t index = INTERN_BY(profile->quality.stops, &empty, offsetof(ProfileStop, fix));
    profile->quality.stops.at[index].stacks += stop.stacks;
}

void profile_sort_timeline(Profile *profile)
{
    const guint count = profile->timeline->len;
    Merger merger = {.item_size = sizeof(ProfileSample)};
    merger_add(&merger, profile->timeline->data, count);
    GArray *sorted = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(ProfileSample)), count);
    large_advise(sorted->data, count * sizeof(ProfileSample));
    for (guint i = 0; i < count; i++)
        g_array_index(sorted, ProfileSample, i) =
            *(const ProfileSample *)merger_take(&merger, UINT64_MAX);
    merger_clear(&merger);
    g_array_unref(profile->timeline);
    profile->timeline = sorted;
}

uint64_t profile_lost_samples(const Profile *profile)
{
    const ProfileQuality *quality = &profile->quality;
    return quality->lost_in_rings + quality->lost_on_link + quality->lost_in_kernel;
}

double profile_lost_percent(const Profile *profile)
{
    const uint64_t lost = profile_lost_samples(profile);
    return percent_of(lost, lost + profile->quality.samples);
}

double profile_named_percent(const Profile *profile)
{
    return percent_of(profile->quality.named_samples, profile->quality.samples);
}

double profile_complete_percent(const Profile *profile)
{
    return percent_of(profile->quality.complete_stacks, profile->quality.stacks);
}
