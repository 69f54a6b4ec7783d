/* How perf.data describes CoreSight trace: the AUXTRACE_INFO and AUXTRACE records. */
#pragma once

#include <stdint.h>

#define ETM_MAGIC_V4 0x4040404040404040U
#define ETM_MAGIC_ETE 0x5050505050505050U

enum {
    AUXTRACE_TYPE_CORESIGHT = 3
};

/* The registers of one CPU's trace unit, in the order of the record. */
typedef enum {
    ETM_CONFIGR,
    ETM_TRACEIDR,
    ETM_IDR0,
    ETM_IDR1,
    ETM_IDR2,
    ETM_IDR8,
    ETM_AUTHSTATUS,
    ETM_DEVARCH, /* ETE only */
    ETM_REGISTER_COUNT,
} EtmRegister;

enum {
    ETM_CONFIGR_BRANCH_BROADCAST = 1 << 3,
    ETM_CONFIGR_CYCLES = 1 << 4,
    ETM_CONFIGR_CONTEXT_ID = 1 << 6,
    ETM_CONFIGR_VMID = 1 << 7,
    ETM_CONFIGR_TIMESTAMPS = 1 << 11,
    ETM_CONFIGR_RETURN_STACK = 1 << 12,
    ETM_CONFIGR_VMID_IS_CONTEXT_ID = 1 << 15, /* the kernel runs at EL2 */
};

/* The body of an AUXTRACE record. `size` bytes of trace follow it. */
typedef struct {
    uint64_t size;
    uint64_t offset; /* in all that this buffer has held */
    uint64_t reference;
    uint32_t buffer;
    int32_t tid;
    int32_t cpu; /* -1 if the buffer is a thread's */
    uint32_t padding;
} AuxtraceBody;
