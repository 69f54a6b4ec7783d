#include "host/analyze/namer.h"

#include <inttypes.h>

#include "host/base/parallel.h"

enum {
    MAX_INLINE_DEPTH = 64
};

/* A part of Namer.frames, outermost first. */
typedef struct {
    uint32_t first, count;
} FrameRun;

typedef struct {
    Location location;

    uint32_t next; /* the same code's next unresolved request, plus one */
    uint32_t source_count;
    SourceFrame *sources; /* innermost first */
    Symbol symbol;        /* with a NULL name if there is none */
    uint64_t address;
    FrameRun run; /* empty until needed */
} Request;

/* Saves hashing a name for each of its addresses. */
typedef struct {
    const char *name;
    uint32_t code, is_inlined;
    uint32_t function; /* in the profile, plus one */
} KnownFunction;

typedef struct {
    uint32_t first_request; /* plus one */
    uint32_t binary;        /* in the profile, plus one */
} CodeState;

struct Namer {
    Profile *profile;
    Catalog *catalog;
    const Proguard *proguard;
    INTERN_TABLE(Request) requests;
    CodeState *codes;
    INTERN_TABLE(KnownFunction) functions;
    GArray *asked_codes; /* uint32_t: those with unresolved requests */
    GArray *frames;      /* uint32_t */
};

Namer *namer_new(Profile *profile, Catalog *catalog, const Proguard *proguard)
{
    Namer *namer = g_new0(Namer, 1);
    namer->profile = profile;
    namer->catalog = catalog;
    namer->proguard = proguard;
    namer->codes = g_new0(CodeState, catalog->entries.count);
    namer->asked_codes = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    namer->frames = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    return namer;
}

void namer_free(Namer *namer)
{
    for (uint32_t i = 0; i < namer->requests.count; i++)
        g_free(namer->requests.at[i].sources);
    intern_clear(&namer->requests.base);
    intern_clear(&namer->functions.base);
    g_array_unref(namer->asked_codes);
    g_array_unref(namer->frames);
    g_free(namer->codes);
    g_free(namer);
}

uint32_t namer_request(Namer *namer, const Location *location)
{
    CodeState *code = &namer->codes[location->code];
    const Request request = {*location, .next = code->first_request};
    const uint32_t count = namer->requests.count;
    const uint32_t index = INTERN_BY(namer->requests, &request, offsetof(Request, next));
    if (index < count)
        return index;
    if (!code->first_request)
        g_array_append_val(namer->asked_codes, location->code);
    code->first_request = index + 1;
    return index;
}

static void resolve_request(const ProfileDetail *detail, const Code *code, Request *request)
{
    Binary *binary = code->binary;
    if (!location_find_symbol(&request->location, code, &request->symbol))
        request->symbol = (Symbol){0};
    if (detail->addresses || !request->symbol.name)
        request->address = binary_link_address(binary, request->location.offset);
    if (!detail->lines && !detail->inlines)
        return;
    SourceFrame sources[MAX_INLINE_DEPTH];
    const bool needs_functions = detail->inlines || !request->symbol.name;
    const size_t count = binary_find_source(binary, request->location.offset, sources,
                                            needs_functions ? MAX_INLINE_DEPTH : 1);
    request->sources = g_memdup2(sources, count * sizeof *sources);
    request->source_count = (uint32_t)count;
}

static void resolve_code(void *context, uint32_t index)
{
    Namer *namer = context;
    const uint32_t code = g_array_index(namer->asked_codes, uint32_t, index);
    for (uint32_t next = namer->codes[code].first_request; next;) {
        Request *request = &namer->requests.at[next - 1];
        resolve_request(&namer->profile->detail, catalog_code(namer->catalog, code), request);
        /* AutoFDO's converters add the base themselves. */
        if (namer->profile->detail.edges == EDGES_AUTOFDO)
            request->address =
                catalog_link_address(namer->catalog, code, request->location.offset) -
                binary_link_base(catalog_code(namer->catalog, code)->binary);
        next = request->next;
    }
    namer->codes[code].first_request = 0;
}

static int compare_codes(const void *a, const void *b)
{
    const uint32_t first = *(const uint32_t *)a;
    const uint32_t second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

void namer_resolve(Namer *namer, uint32_t threads)
{
    GArray *codes = namer->asked_codes;
    /* So that no result depends on which sampler asked first. */
    g_array_sort(codes, compare_codes);
    for (guint i = 0; i < codes->len; i++)
        catalog_load_embedded_symbols(namer->catalog, g_array_index(codes, uint32_t, i));
    parallel_for(codes->len, threads, resolve_code, namer);
    g_array_set_size(codes, 0);
    if (namer->profile->detail.addresses)
        intern_reserve(&namer->profile->frames.base, namer->requests.count, sizeof(ProfileFrame),
                       sizeof(ProfileFrame));
}

static const char *problem_of(const Namer *namer, uint32_t index)
{
    const Code *code = catalog_code(namer->catalog, index);
    const Notes *notes = namer->catalog->file->notes;
    if (code->is_kernel && notes && notes->kernel_problem &&
        (index < CODE_FIRST_MAPPED || binary_problem(code->binary)))
        return notes->kernel_problem;
    if (index == CODE_UNKNOWN_KERNEL)
        return "the recording does not say where this kernel code was loaded; record as root";
    if (index == CODE_UNKNOWN)
        return "no mapping record covers these addresses; if records were lost, record again with "
               "a larger -m";
    return binary_problem(code->binary);
}

uint32_t namer_binary(Namer *namer, uint32_t index)
{
    CodeState *state = &namer->codes[index];
    if (state->binary)
        return state->binary - 1;
    Profile *profile = namer->profile;
    const Code *code = catalog_code(namer->catalog, index);
    const uint32_t added =
        profile_add_binary(profile, code->name, binary_key(code->binary), code->is_kernel);
    ProfileBinary *binary = &profile->binaries.at[added];
    binary->is_served |= binary_local_path(code->binary) != NULL;
    if (!binary->problem)
        binary->problem = profile_string(profile, problem_of(namer, index));
    state->binary = added + 1;
    return added;
}

static uint32_t make_function(Namer *namer, const Request *request, const char *name, bool inlined)
{
    const uint32_t index = namer_binary(namer, request->location.code);
    const ProfileBinary *binary = &namer->profile->binaries.at[index];
    g_autofree char *made = NULL;
    if (name)
        made = binary->is_kernel ? NULL : proguard_restore(namer->proguard, name);
    else if (request->location.code < CODE_FIRST_MAPPED)
        made = g_strdup_printf("0x%" PRIx64, request->address);
    else
        made = g_strdup_printf("%s+0x%" PRIx64, binary->short_name, request->address);
    return profile_add_function(
        namer->profile, (ProfileFunction){made ? made : name, index, name != NULL, inlined});
}

static uint32_t add_function(Namer *namer, const Request *request, const char *name, bool inlined)
{
    if (!name)
        return make_function(namer, request, name, inlined);
    const KnownFunction key = {name, request->location.code, inlined, 0};
    const uint32_t index = INTERN_BY(namer->functions, &key, offsetof(KnownFunction, function));
    KnownFunction *known = &namer->functions.at[index];
    if (!known->function)
        known->function = make_function(namer, request, name, inlined) + 1;
    return known->function - 1;
}

static void add_frame(Namer *namer, const Request *request, uint32_t function,
                      const SourceFrame *source)
{
    const ProfileDetail *detail = &namer->profile->detail;
    ProfileFrame frame = {.function = function};
    if (detail->lines && source) {
        frame.file = source->file;
        frame.line = source->line;
    }
    if (detail->addresses) {
        frame.offset = request->location.offset;
        frame.address = request->address;
        frame.symbol_offset =
            request->symbol.name ? request->location.offset - request->symbol.start : 0;
        frame.skew = request->location.skew;
    }
    const uint32_t index = profile_add_frame(namer->profile, frame);
    g_array_append_val(namer->frames, index);
}

static FrameRun make_frames(Namer *namer, const Request *request)
{
    const bool inlines = namer->profile->detail.inlines;
    const uint32_t count = request->source_count;
    const SourceFrame *outermost = count ? &request->sources[count - 1] : NULL;
    const char *name = request->symbol.name;
    const uint32_t first = namer->frames->len;
    add_frame(namer, request,
              add_function(namer, request, !name && outermost ? outermost->function : name, false),
              inlines ? outermost : request->sources);
    for (uint32_t i = count; inlines && i > 1; i--) {
        const SourceFrame *source = &request->sources[i - 2];
        if (source->function)
            add_frame(namer, request, add_function(namer, request, source->function, true), source);
    }
    return (FrameRun){first, namer->frames->len - first};
}

const uint32_t *namer_frames(Namer *namer, uint32_t index, uint32_t *count)
{
    Request *request = &namer->requests.at[index];
    if (!request->run.count)
        request->run = make_frames(namer, request);
    *count = request->run.count;
    return &g_array_index(namer->frames, uint32_t, request->run.first);
}

uint32_t namer_thread(Namer *namer, ProfileThread thread)
{
    g_autofree char *number = thread.comm ? NULL : g_strdup_printf(":%d", thread.tid);
    if (number)
        thread.comm = namer->catalog->file->tool == TOOL_SIMPLEPERF ? "unknown" : number;
    return profile_add_thread(namer->profile, thread);
}
