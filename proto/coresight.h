/* Whether a device can record CoreSight trace, and how. This reads only sysfs, so it needs no host
 * and changes nothing. The devices can turn up minutes after the driver, so ask again. */
#pragma once

#include <linux/perf_event.h>

#include "proto/buffer.h"
#include "proto/cpuset.h"
#include "proto/etm_format.h"

#define CORESIGHT_PMU "cs_etm"

enum {
    CORESIGHT_REASON_SIZE = 256,
    CORESIGHT_DEFAULT_AUX_BYTES = 4 << 20,
    CORESIGHT_DEFAULT_FLUSH_MS = 100,
};

typedef enum {
    CORESIGHT_NO_DRIVER,
    CORESIGHT_NOT_READY,
    CORESIGHT_READY,
} CoresightState;

typedef struct {
    uint32_t cpu;
    uint32_t registers[ETM_REGISTER_COUNT];
} CoresightUnit;

/* It is sent as it lies in memory. All but the reason is valid only when it is ready. */
typedef struct {
    uint32_t state;
    char reason[CORESIGHT_REASON_SIZE]; /* the cause and the remedy, or what it will use */
    uint32_t pmu_type;
    uint32_t config;       /* for the attr: thread ids, and timestamps where there are any */
    uint32_t sink;         /* for config2: an ETR, or zero for TRBE, which needs no flushing */
    uint32_t filter_limit; /* of address ranges */
    uint32_t unit_count;
    CoresightUnit units[CPUSET_MAX];
} CoresightProbe;

/* `sysfs` is "/sys" on a device. */
void coresight_probe(const char *sysfs, CoresightProbe *probe);

/* Appends the AUXTRACE_INFO record for an event with this `config`. */
void coresight_put_info(const CoresightProbe *probe, uint64_t config, Buffer *out);
