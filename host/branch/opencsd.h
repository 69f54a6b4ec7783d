/* OpenCSD's interface. Include it only through this header: it has an ARCH_UNKNOWN too. */
#pragma once

#define ARCH_UNKNOWN OCSD_ARCH_UNKNOWN
#include <opencsd/c_api/opencsd_c_api.h>
#undef ARCH_UNKNOWN
