#include "proto/android.h"

#include <stdlib.h>

/* For each CPU: the largest ring, the tracker's, and their headers. The same for every job, so that
 * jobs can overlap. */
#define MLOCK_KB "33792"

#define LIFTED "0, " PERF_EVENT_PARANOID "=1"
#define LIFTED_WITH_MEMORY                                                                         \
    LIFTED ", debug.perf_event_mlock_kb=" MLOCK_KB                                                 \
           ", /proc/sys/kernel/perf_event_mlock_kb=" MLOCK_KB

long android_paranoid_level(const char *text)
{
    enum {
        ANDROIDS_DEFAULT = 3
    };
    return text ? strtol(text, NULL, 10) : ANDROIDS_DEFAULT;
}

const char *android_lifted_state(uint32_t api, uint32_t uid, long paranoid_level)
{
    /* At 1, the rings still need memory, and another job may be about to put the level back. */
    if (!api || uid != ANDROID_SHELL_UID || paranoid_level < 1)
        return NULL;
    /* init knows the debug properties since Android 10. */
    return api >= ANDROID_10_API ? LIFTED_WITH_MEMORY : LIFTED;
}
