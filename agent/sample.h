/* Takes the kernel's sample records apart for the codec. */
#pragma once

#include "proto/codec.h"

/* `attr` is the event's, and its sample_type has RECORDS_SAMPLE_TYPE. */
bool sample_parse(Cursor record, const struct perf_event_attr *attr, CodecSample *sample);
