/* Names for events that a recording leaves unnamed, spelled as its recorder would. */
#pragma once

#include "host/perfdata/file.h"

/* Afterwards every event has a name. */
void event_names_complete(PerfFile *file);
