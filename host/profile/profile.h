/* A profile is what analysis makes of recordings, and all that a report sees: weights by event,
 * thread and stack. Its tables refer to each other by index, and it owns its strings, which are
 * interned, so equal strings are equal pointers. They come from devices: escape them for output.
 *
 * A stack is a frame and the stack that called it, and always follows that one in the table. No
 * index depends on how many threads did the analysis. */
#pragma once

#include "host/object/binary.h"
#include "host/profile/intern.h"

enum {
    PROFILE_ROOT = 0 /* the empty stack, which calls every outermost frame */
};

/* A profile of edges counts branches in place of samples. Each stack is a target, called by its
 * source. */
typedef enum {
    EDGES_NONE,
    EDGES_BRANCHES,
    /* The samples' own addresses, and under the two events below, the first and last instructions
     * of straight runs and the branches. A branch with no target in the code has one frame. */
    EDGES_AUTOFDO,
} ProfileEdges;

#define AUTOFDO_RANGES "autofdo-ranges"
#define AUTOFDO_BRANCHES "autofdo-branches"

/* What a profile tells apart. The less, the faster and smaller it is. */
typedef struct {
    bool leaves_only;       /* stacks have no callers, unless the recording is off-CPU */
    bool thread_names_only; /* threads of one name are one, with ids of -1 */
    bool addresses;         /* a frame for each address, and not just each function */
    bool lines;             /* a frame for each source line */
    bool inlines;           /* inlined functions have frames of their own */
    bool cpus;              /* an entry for each CPU */
    bool timeline;          /* also keep every sample */
    bool is_listed;         /* samples pass through to a Lister, and leave no stacks or entries */
    bool branch_lists;      /* a listed sample's fields are its branch stack */
    ProfileEdges edges;
} ProfileDetail;

typedef enum {
    UNIT_COUNT,
    UNIT_RUNNING_NS,
    UNIT_BLOCKED_NS, /* off the CPU */
} ProfileUnit;

typedef struct {
    const char *name;
    ProfileUnit unit; /* of weights */
    bool has_stacks;
    bool is_tracepoint;
    uint64_t samples, weight;
    uint64_t whole_weight; /* what percentages refer to: `weight` before any filter */
} ProfileEvent;

typedef struct {
    const char *comm;
    int32_t pid, tid;
} ProfileThread;

/* Each binary that a stack passes through. Addresses in no mapping have one of BINARY_OPAQUE. */
typedef struct {
    const char *name;     /* the path on the device */
    const char *identity; /* tells binaries of one name apart; see key.identity */
    const char *short_name;
    BinaryKey key;
    bool is_kernel;
    bool is_served;      /* by a file on this machine */
    const char *problem; /* why it has few names or none, and the fix; may be NULL */
    uint64_t unnamed_samples;
} ProfileBinary;

typedef struct {
    const char *name; /* "libfoo.so+0x1125" unless is_named */
    uint32_t binary;
    uint16_t is_named;
    uint16_t is_inlined;
} ProfileFunction;

/* Fields beyond the profile's detail are zero. */
typedef struct {
    uint32_t function;
    uint32_t line;
    const char *file;       /* NULL if unknown */
    uint64_t offset;        /* in the binary (binary.h), inside the instruction that was running */
    uint64_t address;       /* the same place, as addr2line and objdump count */
    uint64_t symbol_offset; /* the same place, from the start of its symbol */
    uint64_t skew;          /* 1 where the recording holds the return address, one byte further */
} ProfileFrame;

typedef struct {
    uint32_t caller;
    uint32_t frame;
} ProfileStack;

typedef struct {
    uint32_t event, thread, stack;
    int32_t cpu; /* -1 if unknown */
    uint64_t samples, weight;
} ProfileEntry;

typedef struct {
    uint64_t time; /* nanoseconds */
    uint64_t weight;
    uint32_t event, thread, stack;
} ProfileSample;

/* Stacks that ended early in one binary, for one reason. */
typedef struct {
    const char *cause;
    uint64_t binary;
    const char *fix;
    uint64_t stacks;
} ProfileStop;

/* Of all the samples analyzed, whatever filter follows. */
typedef struct {
    uint64_t samples;
    uint64_t named_samples;
    uint64_t stacks; /* samples with a call graph */
    uint64_t complete_stacks;
    INTERN_TABLE(ProfileStop) stops;
    uint64_t lost_in_rings;
    uint64_t lost_on_link;
    uint64_t lost_in_kernel; /* dropped by the PMU's driver */
    uint64_t shortened_stacks;
    uint64_t lost_process_records;
    uint64_t damaged_records;
    uint64_t unknown_records;
    uint32_t first_unknown_type;
    bool partial;
} ProfileQuality;

typedef struct {
    ProfileDetail detail;
    INTERN_TABLE(ProfileEvent) events;
    INTERN_TABLE(ProfileThread) threads;
    INTERN_TABLE(ProfileBinary) binaries;
    INTERN_TABLE(ProfileFunction) functions;
    INTERN_TABLE(ProfileFrame) frames;
    INTERN_TABLE(ProfileStack) stacks;
    INTERN_TABLE(ProfileEntry) entries;
    GArray *timeline; /* ProfileSample, in order of time */
    uint64_t first_time, last_time;
    GPtrArray *facts; /* "Label: value" lines about the device and the command */
    GPtrArray *notes; /* what else went wrong, each with its fix */
    ProfileQuality quality;
    GStringChunk *strings;
} Profile;

Profile *profile_new(ProfileDetail detail);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* The profile's copy of `text`; NULL for NULL. */
const char *profile_string(Profile *profile, const char *text);

/* These copy their strings, and return the index of an equal item if there is one. Events are equal
 * by name, and binaries by name and identity. */
uint32_t profile_add_event(Profile *profile, ProfileEvent event);
uint32_t profile_add_thread(Profile *profile, ProfileThread thread);
uint32_t profile_add_binary(Profile *profile, const char *name, const BinaryKey *key,
                            bool is_kernel);
uint32_t profile_add_function(Profile *profile, ProfileFunction function);
uint32_t profile_add_frame(Profile *profile, ProfileFrame frame);
uint32_t profile_add_stack(Profile *profile, uint32_t caller, uint32_t frame);

/* Adds to the entry's samples and weight, and to its event's. */
void profile_add_entry(Profile *profile, ProfileEntry entry);

/* Adds to the quality. `unnamed_in` is what profile_unnamed_in says of the samples' leaf. */
void profile_count_names(Profile *profile, uint32_t unnamed_in, uint64_t samples);

void profile_add_note(Profile *profile, const char *format, ...) G_GNUC_PRINTF(2, 3);
void profile_add_stop(Profile *profile, ProfileStop stop);
void profile_sort_timeline(Profile *profile);

static inline const ProfileFunction *profile_function_of(const Profile *profile, uint32_t frame)
{
    return &profile->functions.at[profile->frames.at[frame].function];
}

static inline const ProfileBinary *profile_binary_of(const Profile *profile, uint32_t frame)
{
    return &profile->binaries.at[profile_function_of(profile, frame)->binary];
}

/* Zero if the frame has a name, else its binary plus one. */
static inline uint32_t profile_unnamed_in(const Profile *profile, uint32_t frame)
{
    const ProfileFunction *function = profile_function_of(profile, frame);
    return function->is_named ? 0 : function->binary + 1;
}

/* Zero if `whole` is. */
static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

uint64_t profile_lost_samples(const Profile *profile);
double profile_lost_percent(const Profile *profile);
double profile_named_percent(const Profile *profile);
double profile_complete_percent(const Profile *profile);
