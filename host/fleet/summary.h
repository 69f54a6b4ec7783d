/* The outcome of a job on all of its devices: a table, summary.json, JUnit XML and one status. */
#pragma once

#include <stdio.h>

#include "host/fleet/result.h"

/* Adds a device's name, time, totals and whose fault a failure is to its result, which makes that
 * a row. A summary is a JSON array of rows. */
void summary_complete_row(json_t *result, const char *name, double seconds);

json_t *summary_to_json(const json_t *rows);
void summary_print(const json_t *rows, FILE *out);
bool summary_write_files(const json_t *rows, const char *folder, GError **error);

/* Fails with the gravest status, in which a bad build outranks a bad device. */
bool summary_check(const json_t *rows, GError **error);
