/* The layout of perf.data, beyond the records that the kernel defines in linux/perf_event.h. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define PERF_FILE_MAGIC "PERFILE2"

enum {
    PERF_FEATURE_COUNT = 256,
    PERF_PIPE_HEADER_SIZE = 16, /* the magic and this size; attrs and features follow as records */
    PERF_BUILD_ID_FIELD_SIZE = 24,
    PERF_BUILD_ID_MISC_HAS_SIZE = 1 << 15, /* the byte after the 20 of the id is its size */
};

typedef struct {
    uint64_t offset;
    uint64_t size;
} PerfSection;

/* An entry of `attrs` is a perf_event_attr and then the PerfSection of its u64 ids. After the data
 * comes a PerfSection for each bit of `features`, in ascending order. */
typedef struct {
    char magic[8];
    uint64_t size;
    uint64_t attr_entry_size;
    PerfSection attrs;
    PerfSection data;
    PerfSection event_types;
    uint64_t features[PERF_FEATURE_COUNT / 64];
} PerfFileHeader;

/* An entry of FEATURE_BUILD_ID, or a RECORD_BUILD_ID. A padded path follows. */
typedef struct {
    struct perf_event_header header;
    int32_t pid;
    uint8_t id[PERF_BUILD_ID_FIELD_SIZE];
} PerfBuildIdEntry;

/* In a feature, a string is a u32 padded length and then NUL-padded text. */
typedef enum {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OSRELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_NRCPUS = 7,
    FEATURE_CPUDESC = 8,
    FEATURE_CPUID = 9,
    FEATURE_TOTAL_MEM = 10,
    FEATURE_CMDLINE = 11,
    FEATURE_EVENT_DESC = 12,
    FEATURE_BRANCH_STACK = 15,
    FEATURE_AUXTRACE = 18,
    FEATURE_DIR_FORMAT = 24,
    FEATURE_COMPRESSED = 27,
    FEATURE_SIMPLEPERF_FILE = 128,
    FEATURE_SIMPLEPERF_META_INFO = 129,
    FEATURE_SIMPLEPERF_FILE2 = 132,
} PerfFeature;

/* Records that recorders add to the kernel's. */
typedef enum {
    RECORD_ATTR = 64,
    RECORD_EVENT_TYPE = 65,
    RECORD_TRACING_DATA = 66, /* its payload follows, outside header.size */
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_ID_INDEX = 69,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71, /* its payload follows, outside header.size */
    RECORD_AUXTRACE_ERROR = 72,
    RECORD_THREAD_MAP = 73,
    RECORD_CPU_MAP = 74,
    RECORD_STAT_CONFIG = 75,
    RECORD_STAT = 76,
    RECORD_STAT_ROUND = 77,
    RECORD_EVENT_UPDATE = 78,
    RECORD_TIME_CONV = 79,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_FINISHED_INIT = 82,
    RECORD_COMPRESSED2 = 83,

    /* In simpleperf's, header.misc holds the upper half of a 32-bit size. */
    RECORD_SIMPLEPERF_FIRST = 32768,
    RECORD_SIMPLEPERF_KALLSYMS = 32769,
    RECORD_SIMPLEPERF_DSO = 32770,
    RECORD_SIMPLEPERF_SYMBOL = 32771,
    RECORD_SIMPLEPERF_SPLIT = 32772,
    RECORD_SIMPLEPERF_SPLIT_END = 32773,
    RECORD_SIMPLEPERF_EVENT_ID = 32774,
    RECORD_SIMPLEPERF_CALLCHAIN = 32775,
    RECORD_SIMPLEPERF_UNWINDING_RESULT = 32776,
    RECORD_SIMPLEPERF_TRACING_DATA = 32777,
    RECORD_SIMPLEPERF_DEBUG = 32778,
} PerfRecordType;
