/* How far a profile can be trusted, in words. */
#pragma once

#include "host/profile/profile.h"

typedef struct {
    const char *what; /* "names" or "stacks" */
    const ProfileBinary *binary;
    uint64_t samples;
    double percent;
    const char *cause;
    const char *fix; /* NULL if the cause holds it */
} QualityGap;

/* The large gaps, as QualityGap: unnamed samples by binary, then early stops by cause, each with
 * the binary where most of them were. */
GArray *quality_gaps(const Profile *profile);

/* Printable lines: the shares first, then one for each kind of loss and each large gap. */
GPtrArray *quality_lines(const Profile *profile);
