/* What verbs share. Each host/cli/verb_NAME.c defines `const Verb verb_NAME`; the build lists them.
 */
#pragma once

#include "host/base/console.h"
#include "host/cli/options.h"
#include "host/link/link.h"

typedef struct Verb Verb;

/* The DEVICE flags. The lists are NULL or NULL-terminated. */
typedef struct {
    char **serials;
    char **ssh_hosts;
    char **vias;
    char **ssh_options;
    bool local;
    bool root;
} DeviceFlags;

typedef struct {
    const Verb *verb;
    int argc;
    char **argv;         /* from the verb on */
    char **command_line; /* all of it */
    DeviceFlags device;
    const Console *console;
    char **operands; /* NULL-terminated; set by cli_parse */
} Invocation;

struct Verb {
    const char *name;
    const char *summary;
    const char *synopsis; /* what follows the verb's name */
    const char *examples; /* whole lines */
    bool uses_device;
    bool takes_command; /* the first operand ends the options */
    unsigned max_operands;
    /* An error that is set gets printed, and its status replaces the one returned. */
    Status (*run)(Invocation *invocation, GError **error);
};

/* Reads the verb's options from a NULL-terminated list of tables, with the device flags and
 * --help. Returns false when the verb should return at once: after an error, or the help. */
bool cli_parse(Invocation *invocation, const Option *const *tables, GError **error);

/* Reads the flags before the verb, and returns the index of the verb, or -1. */
int cli_parse_leading(DeviceFlags *device, const Option *table, int argc, char **argv,
                      GError **error);

void cli_print_device_help(FILE *out);

/* The one device that the flags name. `target` borrows from the invocation. */
bool cli_link_target(const Invocation *invocation, LinkTarget *target, GError **error);

void device_flags_clear(DeviceFlags *device);
