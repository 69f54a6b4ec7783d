/* Keeps an Android device from suspending, which can panic its kernel while it traces. The lock
 * runs out unless it is renewed, so that an agent that is killed leaves none behind. */
#pragma once

#include <stdbool.h>

enum {
    WAKELOCK_RENEWAL_MS = 1000
};

/* False only if the device has wakelocks and refuses this one. */
bool wakelock_renew(void);
void wakelock_release(void);
