/* Narrowing a profile to some threads, binaries or functions. */
#pragma once

#include "host/profile/profile.h"

/* Each list is NULL, which admits everything, or NULL-terminated. An item may hold several names
 * with commas between them. */
typedef struct {
    char **events;
    char **comms;
    char **pids;
    char **tids;
    char **binaries; /* full or short names */
    char **symbols;
    bool whole_stacks; /* a binary or symbol counts anywhere in a stack, not just at its leaf */
    bool relative;     /* percentages refer to what is left */
} ProfileFilter;

void profile_filter_clear(ProfileFilter *filter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ProfileFilter, profile_filter_clear)

/* Fails on an id that is not a number, and on an event that the profile lacks. */
bool profile_filter(Profile *profile, const ProfileFilter *filter, GError **error);

/* For each event, whether it passes. For g_free. Fails as profile_filter does. */
bool *profile_filter_events(const Profile *profile, const ProfileFilter *filter, GError **error);

bool profile_filter_admits_thread(const ProfileFilter *filter, const ProfileThread *thread);

/* Whether its binary and symbol pass. */
bool profile_filter_admits_frame(const Profile *profile, const ProfileFilter *filter,
                                 uint32_t frame);

/* The same for each frame. For g_free. */
bool *profile_filter_frames(const Profile *profile, const ProfileFilter *filter);
