/* The general way through a trace: what OpenCSD's own decoder finds, as steps of a flow. */
#pragma once

#include "host/branch/flow.h"
#include "host/branch/opencsd.h"

void element_take(FlowWriter *writer, const ocsd_generic_trace_elem *element);
