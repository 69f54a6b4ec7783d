#include "agent/android.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/property.h"
#include "agent/system.h"

uint32_t android_api(void)
{
    AUTO_BUFFER text = {0};
    const char *level = property_get("ro.build.version.sdk", &text);
    return level ? (uint32_t)strtoul(level, NULL, 10) : 0;
}

const char *android_needed_state(void)
{
    const int earlier = errno;
    AUTO_BUFFER text = {0};
    const char *state =
        android_lifted_state(android_api(), geteuid(),
                             android_paranoid_level(file_read_line(PERF_EVENT_PARANOID, &text)));
    errno = earlier;
    return state;
}
