/* Finds the verb, runs it, and turns its outcome into a message and an exit status. */
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "host/cli/cli.h"
#include "host/cli/terminal.h"

#define VERB(name) extern const Verb verb_##name;
#include "verbs.inc"
#undef VERB

#define VERB(name) &verb_##name,
static const Verb *const verbs[] = {
#include "verbs.inc"
    NULL};

static void print_help(FILE *out)
{
    fputs("Usage: devprof [DEVICE] VERB [options] [-- COMMAND ARGS...]\n\n"
          "Profiles Linux and Android devices, and reports on this machine.\n\nVerbs:\n",
          out);
    for (const Verb *const *verb = verbs; *verb; verb++)
        fprintf(out, "  %-14s%s\n", (*verb)->name, (*verb)->summary);
    cli_print_device_help(out);
    fputs("\nExamples:\n"
          "  devprof --serial X record -- ./app\n"
          "  devprof report -g\n"
          "  devprof record --help\n",
          out);
}

static const Verb *find_verb(const char *name)
{
    const Verb *const *verb = verbs;
    while (*verb && strcmp((*verb)->name, name) != 0)
        verb++;
    return *verb;
}

static Status dispatch(Invocation *invocation, int argc, char **argv, GError **error)
{
    bool help = false;
    bool version = false;
    const Option leading[] = {{"help", 'h', OPTION_FLAG, &help, NULL, NULL},
                              {"version", 0, OPTION_FLAG, &version, NULL, NULL},
                              {0}};
    g_autoptr(GError) rejection = NULL;
    const int first = cli_parse_leading(&invocation->device, leading, argc, argv, &rejection);
    if (first < 0) {
        error_set(error, STATUS_USAGE, "%s; see 'devprof --help'", rejection->message);
        return STATUS_USAGE;
    }
    if (version) {
        puts("devprof " DEVPROF_VERSION);
        return STATUS_OK;
    }
    help |= first < argc && g_str_equal(argv[first], "help");
    if (help || first == argc) {
        print_help(help ? stdout : stderr);
        return help ? STATUS_OK : STATUS_USAGE;
    }
    invocation->verb = find_verb(argv[first]);
    if (!invocation->verb) {
        error_set(error, STATUS_USAGE, "unknown verb '%s'; see 'devprof --help'", argv[first]);
        return STATUS_USAGE;
    }
    invocation->argc = argc - first;
    invocation->argv = argv + first;
    /* A lost link must be an error to handle. Other verbs end quietly under `| head`. */
    if (invocation->verb->uses_device)
        signal(SIGPIPE, SIG_IGN);
    return invocation->verb->run(invocation, error);
}

int main(int argc, char **argv)
{
    signal(SIGXFSZ, SIG_IGN);
    g_autoptr(GError) error = NULL;
    Invocation invocation = {.command_line = argv, .console = &terminal_console};
    Status status = dispatch(&invocation, argc, argv, &error);
    device_flags_clear(&invocation.device);
    if ((fflush(stdout) != 0 || ferror(stdout)) && !error && status == STATUS_OK)
        error_set(&error, STATUS_FAILED, "cannot write the output: %s", g_strerror(errno));
    if (error) {
        console_notice(&terminal_console, "%s", error->message);
        status = error_status(error);
    }
    return (int)status;
}
