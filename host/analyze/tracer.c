#include "host/analyze/tracer.h"

#include <inttypes.h>

#include "host/branch/decoder.h"
#include "host/branch/replay.h"

enum {
    MAX_LISTED_BINARIES = 5
};

typedef struct {
    const Machine *machine;
    Sampler *sampler;
    uint32_t event;
    uint64_t position; /* of the fragment in hand */

    bool *lacks_code; /* for each code */
    uint64_t size, missing_size;
    uint64_t truncations, overflows, errors;
} Tracer;

/* Sample and fragment alike see the machine as it was when the fragment ended. */
static uint64_t time_of(const Machine *machine, const TraceFragment *fragment)
{
    return fragment->time || fragment->position != UINT64_MAX ? fragment->time : machine->end_time;
}

static uint32_t space_of(void *context, const TraceFragment *fragment, int32_t tid, bool is_kernel)
{
    const Machine *machine = ((Tracer *)context)->machine;
    const int32_t pid = is_kernel ? MACHINE_KERNEL_PID : trace_index_pid(&machine->trace, tid);
    const uint64_t time = machine->has_times ? time_of(machine, fragment) : fragment->position;
    return machine_space(machine, pid, time).now;
}

static Cursor code_at(void *context, uint32_t space, uint64_t address)
{
    Tracer *tracer = context;
    Mapping mapping;
    if (!spaces_find(&tracer->machine->spaces, space, address, &mapping)) {
        tracer->lacks_code[CODE_UNKNOWN] = true;
        return (Cursor){0};
    }
    size_t size = 0;
    const uint8_t *code = binary_code(catalog_code(tracer->machine->catalog, mapping.code)->binary,
                                      address + mapping.bias, &size);
    tracer->lacks_code[mapping.code] |= !code;
    return cursor_over(code, code ? MIN(size, mapping.end - address) : 0);
}

static void take_sample(void *context, const PerfSample *sample)
{
    Tracer *tracer = context;
    sampler_add(tracer->sampler, sample, tracer->position);
}

static void take_edge(void *context, const PerfSample *sample, Edge edge)
{
    Tracer *tracer = context;
    sampler_add_edge(tracer->sampler, sample, tracer->position, edge);
}

/* Without `replay`, takes the edges. */
static void take_flow(Tracer *tracer, const Flow *flow, Replay *replay)
{
    const TraceFragment *fragment = flow->fragment;
    tracer->position = fragment->position;
    tracer->size += fragment->size;
    tracer->missing_size += fragment->size - cursor_left(&fragment->bytes);
    tracer->truncations += fragment->is_truncated;
    tracer->overflows += flow->overflows;
    tracer->errors += flow->errors;
    for (size_t i = 0; i < flow->slice_count; i++) {
        const FlowSlice *slice = &flow->slices[i];
        const PerfSample model = {.event = tracer->event,
                                  .pid = trace_index_pid(&tracer->machine->trace, slice->tid),
                                  .tid = slice->tid,
                                  .cpu = slice->cpu,
                                  .time = time_of(tracer->machine, fragment)};
        if (replay)
            replay_slice(replay, flow, slice, &model);
        else
            edges_of_slice(flow, slice, &model, take_edge, tracer);
    }
}

static void note_missing_code(const Tracer *tracer, Profile *profile)
{
    const Catalog *catalog = tracer->machine->catalog;
    uint32_t lacking = 0;
    for (uint32_t i = CODE_FIRST_MAPPED; i < catalog->entries.count; i++) {
        if (!tracer->lacks_code[i])
            continue;
        const Code *code = catalog_code(catalog, i);
        const BinaryKind kind = binary_key(code->binary)->kind;
        /* So that whoever pulls the binaries of a profile gets this one too. */
        profile_add_binary(profile, code->name, binary_key(code->binary), code->is_kernel);
        if (lacking++ < MAX_LISTED_BINARIES)
            profile_add_note(
                profile, "the trace through %s was skipped for want of its code; %s", code->name,
                kind == BINARY_KERNEL ? "pass --vmlinux with the kernel that ran"
                                      : "pass --symfs or --symdir with that very file");
    }
    if (lacking > MAX_LISTED_BINARIES)
        profile_add_note(profile, "so was the trace through %u more binaries",
                         lacking - MAX_LISTED_BINARIES);
    if (tracer->lacks_code[CODE_UNKNOWN])
        profile_add_note(profile, "some trace was skipped: no mapping record covers its addresses");
}

static void note_losses(const Tracer *tracer, Profile *profile)
{
    if (tracer->missing_size)
        profile_add_note(profile,
                         "%" PRIu64 " of the %" PRIu64 " bytes of trace that the kernel announced "
                         "are not in the recording; record it again",
                         tracer->missing_size, tracer->size);
    if (tracer->truncations)
        profile_add_note(profile,
                         "trace was lost to a full AUX buffer %" PRIu64 " times; record with a "
                         "larger --aux-buffer-size, or with an address filter",
                         tracer->truncations);
    if (tracer->overflows)
        profile_add_note(profile,
                         "a trace unit overflowed %" PRIu64 " times; trace less, with :u or an "
                         "address filter",
                         tracer->overflows);
    if (tracer->errors)
        profile_add_note(profile, "the trace is damaged in %" PRIu64 " places, which were skipped",
                         tracer->errors);
    profile->quality.partial |= tracer->missing_size && tracer->missing_size < tracer->size;
}

static bool check_decodable(const TraceIndex *index, Profile *profile)
{
    if (!index->unit_count && index->fragment_count)
        profile_add_note(profile, "its hardware trace is not ETMv4 or ETE, and was skipped; decode "
                                  "it with perf inject --itrace");
    return index->unit_count;
}

bool tracer_run(PerfFile *file, const Itrace *itrace, Sampler *sampler, Profile *profile,
                GError **error)
{
    const Machine *machine = sampler->walker.machine;
    const TraceIndex *index = &machine->trace;
    if (!check_decodable(index, profile) || !file->event_count)
        return true;
    const ProfileDetail *detail = &sampler->detail;
    Itrace needed = *itrace;
    if (detail->leaves_only)
        needed.chain_depth = 0;
    g_autofree bool *lacks_code = g_new0(bool, machine->catalog->entries.count);
    Tracer tracer = {machine, sampler, .lacks_code = lacks_code};
    const bool takes_edges =
        detail->edges == EDGES_AUTOFDO || (detail->edges && !itrace->last_branches);
    tracer.event = perf_file_add_made_event(file, takes_edges ? "branches" : "instructions",
                                            needed.chain_depth ? PERF_SAMPLE_CALLCHAIN : 0);
    g_auto(Flow) flow = {.code = {space_of, code_at, &tracer}};
    g_autoptr(TraceDecoder) decoder = trace_decoder_new(index, &flow, error);
    if (!decoder)
        return false;
    g_autoptr(Replay) replay =
        takes_edges
            ? NULL
            : replay_new(&needed, file->events[0].attr.enable_on_exec, take_sample, &tracer);
    for (size_t i = 0; i < index->fragment_count; i++) {
        trace_decoder_run(decoder, &index->fragments[i]);
        take_flow(&tracer, &flow, replay);
    }
    sampler_end_batch(sampler, machine->block_count);
    note_missing_code(&tracer, profile);
    note_losses(&tracer, profile);
    if (!sampler->threads.count && !profile->notes->len && !sampler->selection->times &&
        !sampler->selection->cpus)
        profile_add_note(profile, "%s",
                         tracer.size ? "its trace is shorter than one period; try --itrace=i1i"
                                     : "it holds no trace; check that the target ran, and that any "
                                       "address filter covers it");
    return true;
}
