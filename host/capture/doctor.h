/* What a device allows, found by trying and without changing anything. */
#pragma once

#include "host/device/device.h"

typedef enum {
    VERDICT_YES,
    VERDICT_ON_DEMAND, /* after a change of a setting, which record makes and takes back */
    VERDICT_NO,
    VERDICT_UNKNOWN,
} Verdict;

typedef struct {
    const char *id; /* for programs */
    const char *label;
    Verdict verdict;
    char *detail;    /* untrusted; may be empty */
    char *next_step; /* NULL where nothing is missing */
} Finding;

/* An array of Finding. The first says whether anything can be recorded. Fails if the link is lost.
 */
GArray *doctor_examine(Device *device, GError **error);
