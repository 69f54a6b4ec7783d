/* The report as one web page that needs no network. Its script and style are the files in page/,
 * and page_data.h gives them the samples. */
#pragma once

#include "host/report/report.h"

/* One of two profiles to compare. It needs stacks, and no timeline. */
typedef struct {
    const Profile *profile;
    const char *label;
    double scale; /* for its weights, such as one over the number of runs that it holds */
} HtmlSide;

bool report_html(const Profile *profile, const ReportOptions *options, FILE *out, GError **error);

/* The same page, with a differential flame graph and table. Functions, threads and events match by
 * name. `notes` is NULL-terminated, and the first word of each is a verdict. */
void report_html_diff(const HtmlSide *before, const HtmlSide *after, const char *const *notes,
                      FILE *out);
