/* The results of a diff, or of one for each device. */
#pragma once

#include <stdio.h>

#include "host/profile/diff.h"

typedef struct {
    GPtrArray *diffs;     /* Diff */
    double percent_limit; /* lighter functions are left out, unless they failed */
} DiffReport;

void diff_write_text(const DiffReport *report, FILE *out);
void diff_write_json(const DiffReport *report, FILE *out);
void diff_write_junit(const DiffReport *report, FILE *out);

/* `profiles` hold each side's runs together, with stacks. The report must have one diff. */
void diff_write_html(const DiffReport *report, Profile *const *profiles, char *const *labels,
                     FILE *out);

/* What failed the gate and by how much, for g_free; NULL if nothing did. */
char *diff_describe_failure(const DiffReport *report);
