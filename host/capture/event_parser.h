/* perf's event syntax: "cycles:u,r11,{a,b}:k,pmu/term=1/u,sched:sched_*". */
#pragma once

#include "host/capture/event.h"

/* Appends to a list from event_list_new. A name that the device does not have is STATUS_REFUSED,
 * and bad syntax is STATUS_USAGE. */
bool events_parse(Session *session, const char *text, GPtrArray *events, GError **error);
