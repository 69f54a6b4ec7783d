#include "agent/sample.h"

#include <asm/perf_regs.h>

#if defined(__x86_64__)
#define SP_REGISTER PERF_REG_X86_SP
#elif defined(__aarch64__)
#define SP_REGISTER PERF_REG_ARM64_SP
#else
#define SP_REGISTER PERF_REG_ARM_SP
#endif

static Cursor take_array(Cursor *record, uint64_t count, size_t item_size)
{
    return cursor_slice(record, count <= RECORD_MAX_SIZE ? count * item_size : UINT64_MAX);
}

static Cursor take_verbatim(Cursor *record, const struct perf_event_attr *attr)
{
    const uint8_t *start = record->at;
    if (attr->sample_type & PERF_SAMPLE_RAW)
        cursor_take(record, cursor_u32(record));
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) {
        const uint64_t count = cursor_u64(record);
        if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
            cursor_u64(record);
        take_array(record, count, sizeof(struct perf_branch_entry));
    }
    return cursor_over(start, (size_t)(record->at - start));
}

static void take_user_state(Cursor *record, const struct perf_event_attr *attr, CodecSample *sample)
{
    const uint64_t mask = attr->sample_regs_user;
    sample->abi = cursor_u64(record);
    if (!sample->abi)
        return;
    sample->registers = take_array(record, (uint64_t)__builtin_popcountll(mask), sizeof(uint64_t));
    sample->sp_index = (unsigned)__builtin_popcountll(mask & ((1ULL << SP_REGISTER) - 1));
    Cursor dump = cursor_slice(record, cursor_u64(record));
    if (cursor_left(&dump))
        sample->stack = cursor_slice(&dump, cursor_u64(record));
}

bool sample_parse(Cursor record, const struct perf_event_attr *attr, CodecSample *sample)
{
    *sample = (CodecSample){.has_chain = attr->sample_type & PERF_SAMPLE_CALLCHAIN,
                            .has_stack = attr->sample_type & PERF_SAMPLE_STACK_USER};
    cursor_read(&record, &sample->head, sizeof sample->head);
    if (sample->has_chain)
        sample->chain = take_array(&record, cursor_u64(&record), sizeof(uint64_t));
    sample->verbatim = take_verbatim(&record, attr);
    if (sample->has_stack)
        take_user_state(&record, attr, sample);
    return !record.failed;
}
