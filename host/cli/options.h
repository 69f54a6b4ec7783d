/* Option tables, read with getopt_long so that perf's habits work (-F99, -ag). */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "host/base/error.h"

typedef enum {
    OPTION_FLAG,     /* bool, set */
    OPTION_TOGGLE,   /* bool, set by --NAME and cleared by --no-NAME */
    OPTION_STRING,   /* const char * */
    OPTION_OPTIONAL, /* const char *, "" when the value is left out */
    OPTION_LIST,     /* char **, NULL-terminated, one entry a use; the caller g_strfreev's it */
    OPTION_INTEGER,  /* int64_t */
    OPTION_COUNT,    /* uint64_t, above zero */
    OPTION_SIZE,     /* uint64_t, above zero, with K, M or G */
    OPTION_NUMBER,   /* double, not negative */
} OptionKind;

/* A table ends with an empty entry. */
typedef struct {
    const char *name;
    char letter;
    OptionKind kind;
    void *value;
    const char *value_name;
    const char *help; /* NULL hides an alias */
} Option;

/* Reads argv[1...] into the values of a NULL-terminated list of tables, and returns the index of
 * the first operand, or -1. With `stop_at_operand`, all that follows it is left alone; otherwise
 * operands move to the end. */
int options_parse(const Option *const *tables, int argc, char **argv, bool stop_at_operand,
                  GError **error);

void options_print(const Option *table, FILE *out);

bool options_parse_size(const char *text, uint64_t *size);
