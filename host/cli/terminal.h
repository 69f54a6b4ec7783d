/* The console on stderr and the controlling terminal. */
#pragma once

#include "host/base/console.h"

extern const Console terminal_console;
