/* Parts of the JSON report that other output for programs shares. */
#pragma once

#include <jansson.h>

#include "host/profile/profile.h"

enum {
    /* Percentages print as they were rounded, and control characters never reach a terminal. */
    REPORT_JSON_FLAGS = JSON_REAL_PRECISION(10) | JSON_ENSURE_ASCII
};

/* Any bytes, made valid UTF-8. */
json_t *report_json_text(const char *text);
json_t *report_json_percent(double percent);

/* The value of "quality". */
json_t *report_json_quality(const Profile *profile);
