/* What the agent knows of Android without a host. */
#pragma once

#include "proto/android.h"

/* Zero on other systems. */
uint32_t android_api(void);

/* android_lifted_state, for this process. Keeps errno. */
const char *android_needed_state(void);
