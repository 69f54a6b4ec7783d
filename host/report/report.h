/* Reports. A format is one file that sees only a profile, and one row in formats.c. */
#pragma once

#include <stdio.h>

#include "host/profile/filter.h"

typedef enum {
    SORT_COMM,
    SORT_PID,
    SORT_TID,
    SORT_CPU,
    SORT_DSO,
    SORT_SYMBOL,
    SORT_SRCLINE,
    SORT_SRCFILE,
    /* For a profile of branches, in which the keys above describe the target. */
    SORT_DSO_FROM,
    SORT_SYMBOL_FROM,
    SORT_DSO_TO,
    SORT_SYMBOL_TO,
    SORT_KEY_COUNT,
} SortKey;

typedef struct {
    SortKey keys[SORT_KEY_COUNT];
    unsigned count;
} SortOrder;

typedef enum {
    GRAPH_NONE,
    GRAPH_CALLER, /* callers above their callees */
    GRAPH_CALLEE,
} GraphOrder;

typedef struct {
    SortOrder sort;
    bool children;
    bool branches;
    bool show_samples;
    bool show_header;
    bool full_source_paths;
    GraphOrder graph;
    /* Time off the CPU all ends in the scheduler, so it can have graphs even with GRAPH_NONE. */
    bool graph_blocked_time;
    double graph_limit;          /* the least percentage of a branch */
    double percent_limit;        /* the least percentage of a row */
    const ProfileFilter *filter; /* that the profile went through; may be NULL */
    GRegex *binary_pattern;      /* for autofdo; may be NULL */
} ReportOptions;

typedef struct {
    const char *name;
    const char *extensions; /* of an output file that picks this format, between spaces */
    /* What its profile needs. With leaves_only it still gets callers for --children and -g. */
    ProfileDetail detail;
    bool is_binary;
    bool shows_quality;
    bool shows_one_event; /* the first that has samples */
    bool (*write)(const Profile *profile, const ReportOptions *options, FILE *out, GError **error);
} ReportFormat;

/* By name, else by the extension of `output`, else text. Either may be NULL. */
const ReportFormat *report_format_find(const char *name, const char *output, GError **error);

ProfileDetail report_detail(const ReportFormat *format, const ReportOptions *options);

/* The first event that has samples; the number of events if none has. */
uint32_t report_first_event(const Profile *profile);

bool report_text(const Profile *profile, const ReportOptions *options, FILE *out, GError **error);
bool report_json(const Profile *profile, const ReportOptions *options, FILE *out, GError **error);
bool report_csv(const Profile *profile, const ReportOptions *options, FILE *out, GError **error);
bool report_folded(const Profile *profile, const ReportOptions *options, FILE *out, GError **error);
bool report_autofdo(const Profile *profile, const ReportOptions *options, FILE *out,
                    GError **error);

/* The recording's facts and events, as comment lines. */
void report_header(const Profile *profile, FILE *out);

/* What follows a recording: the ten hottest rows of each event, and the quality summary. */
void report_summary(const Profile *profile, FILE *out);
