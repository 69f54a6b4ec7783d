/* Errors. A fallible function takes a last GError **, and the code of an error in our domain is
 * the exit status that it leads to. A message names the cause and then the remedy. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define DEVPROF_ERROR g_quark_from_static_string("devprof")

typedef enum {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,        /* also a path that does not exist */
    STATUS_NO_DEVICE = 3,    /* missing, offline, unauthorized or ambiguous */
    STATUS_REFUSED = 4,      /* the device refuses or lacks something */
    STATUS_PARTIAL = 5,      /* a partial result was kept */
    STATUS_GATE = 6,         /* a gate failed, or there are no samples */
    STATUS_WORKLOAD = 7,     /* the workload failed; the recording is kept */
    STATUS_NOT_RESTORED = 8, /* outranks the rest */
} Status;

void error_set(GError **error, Status status, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* For `return FAIL(error, STATUS_USAGE, "...")` in a function that returns bool. */
#define FAIL(...) (error_set(__VA_ARGS__), false)

/* Errors of other domains count as failures, but for a missing file, which is a usage error. */
Status error_status(const GError *error);
