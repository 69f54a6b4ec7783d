#include "host/analyze/analyze.h"

#include "host/analyze/builder.h"
#include "host/analyze/tracer.h"
#include "host/base/parallel.h"
#include "host/perfdata/blocks.h"

enum {
    MAX_THREADS = 256,
};

struct Analysis {
    PerfFile *file;
    Machine *machine;
    bool was_given_vmlinux;
};

typedef struct {
    const PerfFile *file;
    BlockReader *reader;
    GPtrArray *samplers;
} SamplePass;

Analysis *analysis_open(const char *path, const SymbolPaths *paths, GError **error)
{
    g_autoptr(Analysis) analysis = g_new0(Analysis, 1);
    analysis->was_given_vmlinux = paths->vmlinux;
    analysis->file = perf_file_open(path, error);
    if (analysis->file)
        analysis->machine = machine_scan(analysis->file, paths, error);
    return analysis->machine ? g_steal_pointer(&analysis) : NULL;
}

void analysis_free(Analysis *analysis)
{
    g_clear_pointer(&analysis->machine, machine_free);
    g_clear_pointer(&analysis->file, perf_file_free);
    g_free(analysis);
}

static void read_samples(void *context, uint32_t worker)
{
    SamplePass *pass = context;
    Sampler *sampler = pass->samplers->pdata[worker];
    g_auto(Block) block = {0};
    while (block_reader_next(pass->reader, &block)) {
        PerfRecord record;
        PerfSample sample;
        while (block_next_record(&block, &record)) {
            if (record.type != PERF_RECORD_SAMPLE)
                continue;
            if (perf_sample_parse(pass->file, &record, &sample))
                sampler_add(sampler, &sample, record.position);
            else
                sampler->damaged++;
        }
        sampler_end_batch(sampler, block.index);
    }
}

static void add_file_facts(const Analysis *analysis, Profile *profile)
{
    const PerfFile *file = analysis->file;
    ProfileQuality *quality = &profile->quality;
    quality->lost_in_rings += file->lost_in_rings;
    *(file->notes ? &quality->lost_on_link : &quality->lost_in_kernel) += file->lost_elsewhere;
    if (file->notes) {
        quality->shortened_stacks += file->notes->shortened_stacks;
        quality->lost_process_records += file->notes->lost_process_records;
    }
    if (!quality->unknown_records)
        quality->first_unknown_type = file->first_unknown_type;
    quality->unknown_records += file->unknown_records;
    quality->partial |= file->partial || quality->damaged_records;

    const Machine *machine = analysis->machine;
    if (!profile->last_time || machine->first_time < profile->first_time)
        profile->first_time = machine->first_time;
    profile->last_time = MAX(profile->last_time, machine->last_time);
    if (!profile->facts->len)
        for (guint i = 0; i < file->facts->len; i++)
            g_ptr_array_add(profile->facts, (char *)profile_string(profile, file->facts->pdata[i]));
}

/* kallsyms names the kernel all the same, so no gap would tell of it. */
static void note_unused_vmlinux(const Analysis *analysis, Profile *profile)
{
    for (uint32_t i = 0; analysis->was_given_vmlinux && i < profile->binaries.count; i++) {
        const BinaryKey *key = &profile->binaries.at[i].key;
        const char *problem =
            key->kind == BINARY_KERNEL
                ? binary_problem(binary_set_get(analysis_binary_set(analysis), key))
                : NULL;
        if (problem)
            profile_add_note(profile, "--vmlinux is not used: %s", problem);
    }
}

static bool check_branches(const Analysis *analysis, ProfileEdges edges, GError **error)
{
    const PerfFile *file = analysis->file;
    bool has_branches = analysis->machine->trace.unit_count;
    for (uint32_t i = 0; i < file->event_count; i++)
        has_branches |= (file->events[i].attr.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0;
    return has_branches || !edges ||
           FAIL(error, STATUS_USAGE, "%s holds no branches; record with -b, or with -e cs_etm//",
                file->name);
}

bool analysis_add_to(Analysis *analysis, const AnalysisOptions *options, Profile *profile,
                     GError **error)
{
    g_auto(Selection) selection = {0};
    if (!selection_parse(&selection, analysis->machine, options->times, options->cpus, error))
        return false;
    Itrace itrace;
    if (!itrace_parse(&itrace, options->itrace, error) ||
        !check_branches(analysis, profile->detail.edges, error))
        return false;
    g_autoptr(Proguard) proguard = proguard_read(options->proguard_maps, error);
    if (!proguard)
        return false;
    profile->detail.leaves_only &= analysis->file->off_cpu_event < 0;
    const uint32_t threads = options->threads ? (uint32_t)MIN(options->threads, MAX_THREADS)
                                              : parallel_default_threads();
    g_autoptr(GPtrArray) samplers = g_ptr_array_new_with_free_func(sampler_free);
    while (samplers->len < MIN(threads, MAX(analysis->machine->block_count, 1)))
        g_ptr_array_add(samplers, sampler_new(analysis->machine, &selection, profile->detail));
    g_autoptr(BlockReader) reader = block_reader_new(analysis->file, SAMPLES_WHOLE);
    SamplePass pass = {analysis->file, reader, samplers};
    parallel_for(samplers->len, samplers->len, read_samples, &pass);

    PerfFile *file = analysis->file;
    const uint32_t recorded_events = file->event_count;
    if (profile->detail.edges == EDGES_AUTOFDO) {
        perf_file_add_made_event(file, AUTOFDO_RANGES, 0);
        perf_file_add_made_event(file, AUTOFDO_BRANCHES, 0);
    }
    const bool is_decoded = tracer_run(file, &itrace, samplers->pdata[0], profile, error);
    if (is_decoded) {
        builder_run(profile, analysis->machine, samplers, proguard, threads);
        add_file_facts(analysis, profile);
        note_unused_vmlinux(analysis, profile);
    }
    file->event_count = recorded_events;
    return is_decoded;
}

Profile *analyze(const char *path, const SymbolPaths *paths, const AnalysisOptions *options,
                 GError **error)
{
    g_autoptr(Analysis) analysis = analysis_open(path, paths, error);
    g_autoptr(Profile) profile = profile_new(options->detail);
    if (!analysis || !analysis_add_to(analysis, options, profile, error))
        return NULL;
    return g_steal_pointer(&profile);
}

const PerfFile *analysis_file(const Analysis *analysis)
{
    return analysis->file;
}

BinarySet *analysis_binary_set(const Analysis *analysis)
{
    return analysis->machine->catalog->set;
}

GPtrArray *analysis_list_binaries(Analysis *analysis)
{
    return catalog_list_binaries(analysis->machine->catalog);
}
