/* Carries channels as streams of a direct connection to adbd. */
#pragma once

#include "host/link/pump.h"

/* A PumpLoop for an AdbConnection; requests are the names of services. */
void adb_streams_loop(Pump *pump, void *connection);
