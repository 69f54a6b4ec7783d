/* JUnit XML, which CI servers show as test results. All text may be untrusted. */
#pragma once

#include <glib.h>

typedef enum {
    JUNIT_PASSED,
    JUNIT_FAILURE, /* what was tested is at fault */
    JUNIT_ERROR,   /* it could not be tested */
    JUNIT_OUTCOMES,
} JunitOutcome;

/* Starts zeroed. */
typedef struct {
    GString *cases;
    unsigned counts[JUNIT_OUTCOMES];
} JunitSuite;

typedef struct {
    const char *group, *name;
    JunitOutcome outcome;
    const char *message; /* the reason, or the output of a case that passed */
    double seconds;
} JunitCase;

void junit_add(JunitSuite *suite, const JunitCase *test);

/* The document, for g_free. Clears the suite, which must have a case. */
char *junit_finish(JunitSuite *suite, const char *name);
