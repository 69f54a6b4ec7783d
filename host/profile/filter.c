#include "host/profile/filter.h"

typedef struct {
    bool *events;
    bool *threads;
    bool *stacks;
} Verdicts;

void profile_filter_clear(ProfileFilter *filter)
{
    g_strfreev(filter->events);
    g_strfreev(filter->comms);
    g_strfreev(filter->pids);
    g_strfreev(filter->tids);
    g_strfreev(filter->binaries);
    g_strfreev(filter->symbols);
}

/* Looks for `name` between commas without splitting, since a C++ name has commas of its own. */
static bool item_holds(const char *item, const char *name)
{
    const size_t length = strlen(name);
    for (const char *at = item; at; at = strchr(at, ',')) {
        at += strspn(at, ", ");
        if (strncmp(at, name, length) != 0)
            continue;
        const char next = at[length + strspn(at + length, " ")];
        if (next == ',' || next == '\0')
            return true;
    }
    return false;
}

static bool admits(char *const *list, const char *name)
{
    for (char *const *item = list; item && *item; item++)
        if (item_holds(*item, name))
            return true;
    return !list;
}

static bool admits_id(char *const *list, int32_t id)
{
    char text[sizeof "-2147483648"];
    return !list || (g_snprintf(text, sizeof text, "%d", id) && admits(list, text));
}

/* "cycles" also picks "cycles:u", unless some event has exactly that name. */
static bool admits_event(const Profile *profile, char *const *list, const char *name)
{
    const char *colon = strrchr(name, ':');
    if (admits(list, name) || !colon)
        return admits(list, name);
    g_autofree char *stem = g_strndup(name, (size_t)(colon - name));
    for (uint32_t i = 0; i < profile->events.count; i++)
        if (g_str_equal(profile->events.at[i].name, stem))
            return false;
    return admits(list, stem);
}

bool profile_filter_admits_frame(const Profile *profile, const ProfileFilter *filter,
                                 uint32_t frame)
{
    const ProfileBinary *binary = profile_binary_of(profile, frame);
    return (admits(filter->binaries, binary->name) ||
            admits(filter->binaries, binary->short_name)) &&
           admits(filter->symbols, profile_function_of(profile, frame)->name);
}

bool profile_filter_admits_thread(const ProfileFilter *filter, const ProfileThread *thread)
{
    return admits(filter->comms, thread->comm) && admits_id(filter->pids, thread->pid) &&
           admits_id(filter->tids, thread->tid);
}

bool *profile_filter_frames(const Profile *profile, const ProfileFilter *filter)
{
    bool *passes = g_new(bool, profile->frames.count + 1);
    for (uint32_t i = 0; i < profile->frames.count; i++)
        passes[i] = profile_filter_admits_frame(profile, filter, i);
    return passes;
}

static bool *judge_stacks(const Profile *profile, const ProfileFilter *filter)
{
    g_autofree bool *frames = profile_filter_frames(profile, filter);
    bool *passes = g_new0(bool, profile->stacks.count);
    for (uint32_t i = PROFILE_ROOT + 1; i < profile->stacks.count; i++) {
        const ProfileStack *stack = &profile->stacks.at[i];
        passes[i] = frames[stack->frame] || (filter->whole_stacks && passes[stack->caller]);
    }
    return passes;
}

static bool *judge_threads(const Profile *profile, const ProfileFilter *filter)
{
    bool *passes = g_new(bool, profile->threads.count + 1);
    for (uint32_t i = 0; i < profile->threads.count; i++)
        passes[i] = profile_filter_admits_thread(filter, &profile->threads.at[i]);
    return passes;
}

static bool check_ids(char *const *list, const char *option, GError **error)
{
    for (; list && *list; list++)
        if ((*list)[strspn(*list, "0123456789, ")])
            return FAIL(error, STATUS_USAGE, "%s takes numbers such as 12,34, not '%s'", option,
                        *list);
    return true;
}

bool *profile_filter_events(const Profile *profile, const ProfileFilter *filter, GError **error)
{
    if (!check_ids(filter->pids, "--pids", error) || !check_ids(filter->tids, "--tids", error))
        return NULL;
    g_autofree bool *passes = g_new(bool, profile->events.count + 1);
    g_autoptr(GString) names = g_string_new(NULL);
    bool any = !filter->events;
    for (uint32_t i = 0; i < profile->events.count; i++) {
        passes[i] = admits_event(profile, filter->events, profile->events.at[i].name);
        any |= passes[i];
        g_string_append_printf(names, "%s%s", i ? ", " : "", profile->events.at[i].name);
    }
    if (any)
        return g_steal_pointer(&passes);
    error_set(error, STATUS_USAGE, "the recording has no event '%s'; it has %s", filter->events[0],
              names->str);
    return NULL;
}

static void filter_entries(Profile *profile, const Verdicts *verdicts, bool relative)
{
    for (uint32_t i = 0; i < profile->events.count; i++)
        profile->events.at[i].samples = profile->events.at[i].weight = 0;
    InternTable old = profile->entries.base;
    profile->entries.base = (InternTable){0};
    for (uint32_t i = 0; i < old.count; i++) {
        const ProfileEntry *entry = (const ProfileEntry *)old.items + i;
        const bool passes = verdicts->events[entry->event] && verdicts->threads[entry->thread] &&
                            verdicts->stacks[entry->stack];
        if (passes || relative)
            profile->events.at[entry->event].whole_weight -= entry->weight;
        if (passes)
            profile_add_entry(profile, *entry);
    }
    intern_clear(&old);
}

static void filter_timeline(GArray *timeline, const Verdicts *verdicts)
{
    guint kept = 0;
    for (guint i = 0; i < timeline->len; i++) {
        const ProfileSample sample = g_array_index(timeline, ProfileSample, i);
        if (verdicts->events[sample.event] && verdicts->threads[sample.thread] &&
            verdicts->stacks[sample.stack])
            g_array_index(timeline, ProfileSample, kept++) = sample;
    }
    g_array_set_size(timeline, kept);
}

bool profile_filter(Profile *profile, const ProfileFilter *filter, GError **error)
{
    if (!filter->events && !filter->comms && !filter->pids && !filter->tids && !filter->binaries &&
        !filter->symbols)
        return true;
    g_autofree bool *events = profile_filter_events(profile, filter, error);
    if (!events)
        return false;
    g_autofree bool *threads = judge_threads(profile, filter);
    g_autofree bool *stacks = judge_stacks(profile, filter);
    const Verdicts verdicts = {events, threads, stacks};
    filter_entries(profile, &verdicts, filter->relative);
    filter_timeline(profile->timeline, &verdicts);
    return true;
}
