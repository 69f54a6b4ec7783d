#include "proto/coresight.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/memory.h"

#define PMU_FOLDER "bus/event_source/devices/" CORESIGHT_PMU

enum {
    TEXT_SIZE = 512,
    MIN_VERSION = 4,
    ETE_VERSION = 5,
    THREAD_ID_BYTES = 4,
    NONINVASIVE_DEBUG_ALLOWED = 0xc, /* in TRCAUTHSTATUS, for the normal world */
    FIRST_TRACE_ID = 0x10,           /* unless the kernel announces others */
    INFO_RECORD_TYPE = 70,
    INFO_VERSION = 1,
};

/* The bits of the attr's config. */
enum {
    CONFIG_BRANCH_BROADCAST = 1 << 8,
    CONFIG_CYCLES = 1 << 12,
    CONFIG_CONTEXT_ID = 1 << 14,
    CONFIG_CONTEXT_ID_EL2 = 1 << 15,
    CONFIG_TIMESTAMPS = 1 << 28,
    CONFIG_RETURN_STACK = 1 << 29,
};

typedef struct {
    char text[TEXT_SIZE];
} Text;

typedef struct {
    unsigned shift, bits;
} Field;

static const Field IDR0_TIMESTAMP_SIZE = {24, 5};
static const Field IDR1_VERSION = {8, 4};
static const Field IDR2_CONTEXT_ID_SIZE = {5, 5};
static const Field IDR2_VMID_SIZE = {10, 5};
static const Field IDR4_ADDRESS_PAIRS = {0, 4};
static const Field DEVARCH_VERSION = {12, 4};

static uint32_t field_of(uint32_t value, Field field)
{
    return value >> field.shift & ((1U << field.bits) - 1);
}

static bool read_text(int folder, const char *path, Text *out)
{
    const int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? -1 : read(fd, out->text, sizeof out->text - 1);
    if (fd >= 0)
        close(fd);
    out->text[length > 0 ? length : 0] = '\0';
    out->text[strcspn(out->text, "\n")] = '\0';
    return length > 0;
}

static bool read_number(int folder, const char *path, uint32_t *value)
{
    Text text;
    const bool is_read = read_text(folder, path, &text);
    *value = (uint32_t)strtoull(text.text, NULL, 0);
    return is_read;
}

static bool read_register(int pmu, uint32_t cpu, const char *name, uint32_t *value)
{
    Text path;
    snprintf(path.text, sizeof path.text, "cpu%u/%s", cpu, name);
    return read_number(pmu, path.text, value);
}

__attribute__((format(printf, 2, 3))) static bool refuse(CoresightProbe *probe, const char *format,
                                                         ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(probe->reason, sizeof probe->reason, format, arguments);
    va_end(arguments);
    return false;
}

static bool read_unit(int pmu, CoresightUnit *unit, uint32_t *idr4)
{
    static const char *const files[] = {[ETM_IDR0] = "trcidr/trcidr0",
                                        [ETM_IDR1] = "trcidr/trcidr1",
                                        [ETM_IDR2] = "trcidr/trcidr2",
                                        [ETM_IDR8] = "trcidr/trcidr8",
                                        [ETM_AUTHSTATUS] = "mgmt/trcauthstatus"};
    for (size_t i = ETM_IDR0; i < COUNT_OF(files); i++)
        if (!read_register(pmu, unit->cpu, files[i], &unit->registers[i]))
            return false;
    read_register(pmu, unit->cpu, "mgmt/trcdevarch", &unit->registers[ETM_DEVARCH]);
    unit->registers[ETM_TRACEIDR] = FIRST_TRACE_ID + 2 * unit->cpu;
    return read_register(pmu, unit->cpu, "trcidr/trcidr4", idr4);
}

static bool add_unit(CoresightProbe *probe, int pmu, uint32_t cpu)
{
    CoresightUnit *unit = &probe->units[probe->unit_count++];
    const uint32_t *registers = unit->registers;
    unit->cpu = cpu;
    uint32_t idr4 = 0;
    uint32_t old_control;
    const bool is_read = read_unit(pmu, unit, &idr4);
    if (is_read ? field_of(registers[ETM_IDR1], IDR1_VERSION) < MIN_VERSION
                : read_register(pmu, cpu, "mgmt/etmcr", &old_control))
        return refuse(probe, "the ETM of CPU %u is older than version 4; sample instead", cpu);
    if (!is_read)
        return refuse(probe,
                      "the trace unit of CPU %u has not appeared, or cannot be read; try again "
                      "later or with --root, and check that coresight-etm4x is loaded",
                      cpu);
    const Field id_size =
        probe->config & CONFIG_CONTEXT_ID_EL2 ? IDR2_VMID_SIZE : IDR2_CONTEXT_ID_SIZE;
    if (field_of(registers[ETM_IDR2], id_size) < THREAD_ID_BYTES)
        return refuse(probe,
                      "the ETM of CPU %u traces no context id, so threads cannot be told apart; "
                      "sample instead",
                      cpu);
    if ((registers[ETM_AUTHSTATUS] & NONINVASIVE_DEBUG_ALLOWED) != NONINVASIVE_DEBUG_ALLOWED)
        return refuse(probe,
                      "tracing on CPU %u is disabled by firmware (TRCAUTHSTATUS is 0x%x); use "
                      "firmware that allows non-invasive debug",
                      cpu, registers[ETM_AUTHSTATUS]);
    if (!field_of(registers[ETM_IDR0], IDR0_TIMESTAMP_SIZE))
        probe->config &= ~(uint32_t)CONFIG_TIMESTAMPS;
    /* The driver keeps one pair of comparators for itself. */
    const uint32_t pairs = field_of(idr4, IDR4_ADDRESS_PAIRS);
    if (pairs <= probe->filter_limit)
        probe->filter_limit = pairs ? pairs - 1 : 0;
    return true;
}

/* TRBE is each CPU's own, and so is better than an ETR. Of those, the first by name is taken. */
static bool choose_sink(CoresightProbe *probe, int pmu)
{
    const int fd = openat(pmu, "sinks", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *sinks = fd < 0 ? NULL : fdopendir(fd);
    char etr[sizeof((struct dirent){0}).d_name] = "";
    bool has_trbe = false;
    for (const struct dirent *entry; sinks && (entry = readdir(sinks));) {
        has_trbe |= strstr(entry->d_name, "trbe") != NULL;
        if (strstr(entry->d_name, "etr") && (!*etr || strcmp(entry->d_name, etr) < 0))
            snprintf(etr, sizeof etr, "%s", entry->d_name);
    }
    const bool has_sink = has_trbe || (*etr && read_number(fd, etr, &probe->sink));
    if (sinks)
        closedir(sinks);
    if (!has_sink)
        return refuse(probe, "there is no ETR or TRBE sink to take the trace; load coresight-tmc "
                             "or coresight-trbe, and check the device tree");
    snprintf(probe->reason, sizeof probe->reason, "%u trace units, into %.64s", probe->unit_count,
             has_trbe ? "TRBE" : etr);
    return true;
}

static bool check_devices(CoresightProbe *probe, int root, int pmu)
{
    Text text;
    CpuSet online;
    if (!read_number(pmu, "type", &probe->pmu_type) ||
        !read_text(root, "devices/system/cpu/online", &text) || !cpuset_parse(&online, text.text))
        return refuse(probe, "its files in sysfs cannot be read; use --root");
    read_text(pmu, "format/contextid", &text);
    probe->config = CONFIG_TIMESTAMPS | (strcmp(text.text, "config:15") == 0 ? CONFIG_CONTEXT_ID_EL2
                                                                             : CONFIG_CONTEXT_ID);
    probe->filter_limit = UINT32_MAX;
    CPUSET_FOR_EACH(cpu, &online)
    {
        if (!add_unit(probe, pmu, (uint32_t)cpu))
            return false;
    }
    return choose_sink(probe, pmu);
}

void coresight_probe(const char *sysfs, CoresightProbe *probe)
{
    memset(probe, 0, sizeof *probe);
    const int root = open(sysfs, O_PATH | O_CLOEXEC);
    const int pmu = openat(root, PMU_FOLDER, O_PATH | O_CLOEXEC);
    if (pmu < 0) {
        refuse(probe, "the kernel has no " CORESIGHT_PMU " PMU; it needs an ARM CPU with a trace "
                      "unit, and CONFIG_CORESIGHT_SOURCE_ETM4X");
    } else {
        probe->state = check_devices(probe, root, pmu) ? CORESIGHT_READY : CORESIGHT_NOT_READY;
        close(pmu);
    }
    if (root >= 0)
        close(root);
}

/* What the driver makes of an attr's config. */
static uint32_t config_register(uint64_t config)
{
    static const uint32_t bits[][2] = {
        {CONFIG_BRANCH_BROADCAST, ETM_CONFIGR_BRANCH_BROADCAST},
        {CONFIG_CYCLES, ETM_CONFIGR_CYCLES},
        {CONFIG_CONTEXT_ID, ETM_CONFIGR_CONTEXT_ID},
        {CONFIG_CONTEXT_ID_EL2, ETM_CONFIGR_VMID | ETM_CONFIGR_VMID_IS_CONTEXT_ID},
        {CONFIG_TIMESTAMPS, ETM_CONFIGR_TIMESTAMPS},
        {CONFIG_RETURN_STACK, ETM_CONFIGR_RETURN_STACK},
    };
    uint32_t value = 0;
    for (size_t i = 0; i < COUNT_OF(bits); i++)
        value |= config & bits[i][0] ? bits[i][1] : 0;
    return value;
}

void coresight_put_info(const CoresightProbe *probe, uint64_t config, Buffer *out)
{
    AUTO_BUFFER body = {0};
    buffer_u64(&body, AUXTRACE_TYPE_CORESIGHT);
    buffer_u64(&body, INFO_VERSION);
    buffer_u64(&body, (uint64_t)probe->pmu_type << 32 | probe->unit_count);
    buffer_u64(&body, false); /* snapshot */
    for (const CoresightUnit *unit = probe->units; unit < probe->units + probe->unit_count;
         unit++) {
        const bool is_ete = field_of(unit->registers[ETM_DEVARCH], DEVARCH_VERSION) >= ETE_VERSION;
        const size_t count = is_ete ? ETM_REGISTER_COUNT : ETM_DEVARCH;
        buffer_u64(&body, is_ete ? ETM_MAGIC_ETE : ETM_MAGIC_V4);
        buffer_u64(&body, unit->cpu);
        buffer_u64(&body, count);
        for (size_t i = 0; i < count; i++)
            buffer_u64(&body, i == ETM_CONFIGR ? config_register(config) : unit->registers[i]);
    }
    const struct perf_event_header header = {INFO_RECORD_TYPE, 0,
                                             (uint16_t)(sizeof header + body.size)};
    buffer_put(out, &header, sizeof header);
    buffer_put(out, body.data, body.size);
}
