#include "host/analyze/analyze.h"

#include "host/analyze/builder.h"
#include "host/base/parallel.h"

struct Analysis {
    PerfFile *file;
    Machine *machine;
};

Analysis *analysis_open(const char *path, const SymbolPaths *paths, GError **error)
{
    g_autoptr(Analysis) analysis = g_new0(Analysis, 1);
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

Pass *analysis_start_pass(Analysis *analysis, const AnalysisOptions *options, Profile *profile,
                          GError **error)
{
    return pass_new(analysis->file, analysis->machine, options, profile, error);
}

static void sample_blocks(void *pass, uint32_t worker)
{
    for (uint32_t number; pass_sample_block(pass, worker, &number);)
        ;
}

bool analysis_add_to(Analysis *analysis, const AnalysisOptions *options, Profile *profile,
                     GError **error)
{
    g_autoptr(Pass) pass = analysis_start_pass(analysis, options, profile, error);
    if (!pass)
        return false;
    parallel_for(pass->samplers->len, pass->samplers->len, sample_blocks, pass);
    if (!pass_decode_trace(pass, error))
        return false;
    pass_add_events(pass);
    builder_run(pass);
    pass_finish(pass);
    return true;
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

bool analysis_follows_code(const Analysis *analysis)
{
    return analysis->machine->trace.unit_count ||
           perf_file_has_field(analysis->file, PERF_SAMPLE_STACK_USER);
}

BinarySet *analysis_binary_set(const Analysis *analysis)
{
    return analysis->machine->catalog->set;
}

GPtrArray *analysis_list_binaries(Analysis *analysis)
{
    return catalog_list_binaries(analysis->machine->catalog);
}
