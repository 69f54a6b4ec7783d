/* The feature sections that perf defines: build ids, event names, and facts about the machine. */
#pragma once

#include "host/perfdata/record.h"

/* Early simpleperf files have no feature of their own, and show only in their command line. */
void features_identify_tool(PerfFile *file);

void features_add_build_id(PerfFile *file, const PerfRecord *record);
void features_read(PerfFile *file);

/* Adds "label: value" to the file's facts, unless the value is NULL or empty. */
void features_add_fact(PerfFile *file, const char *label, const char *value);
