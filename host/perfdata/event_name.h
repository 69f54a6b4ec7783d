/* Names for events that a recording leaves unnamed, spelled as its recorder would. */
#pragma once

#include "host/perfdata/file.h"

/* Afterwards every event has a name. */
void event_names_complete(PerfFile *file);

/* perf's name for a hardware, software or cache event. False if it has none. */
bool event_name_append_generic(GString *name, uint32_t type, uint64_t config);
