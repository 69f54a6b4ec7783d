/* Decodes fragments of ETMv4 and ETE trace into a flow, with OpenCSD. */
#pragma once

#include "host/base/error.h"
#include "host/branch/flow.h"

typedef struct TraceDecoder TraceDecoder;

/* Loads OpenCSD. The index must have a unit. */
TraceDecoder *trace_decoder_new(const TraceIndex *index, Flow *flow, GError **error);
void trace_decoder_free(TraceDecoder *decoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TraceDecoder, trace_decoder_free)

/* Replaces the flow's slices with the fragment's. Damage is counted in the flow. */
void trace_decoder_run(TraceDecoder *decoder, const TraceFragment *fragment);
