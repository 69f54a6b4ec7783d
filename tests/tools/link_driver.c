/* Drives a link with no agent on it, for tests and benchmarks.
 *
 *     link_driver [DEVICE] [--root] [--repeat N] ACTION...
 *
 *     name              prints the link's name
 *     run LINE          joins the command to stdin and stdout, and prints its stderr at the end
 *     capture LINE      prints the output, then "status N" and the diagnostics
 *     upload FILE PATH
 *     hold LINE         starts a command and never reads it
 *     drop              frees the channels held so far
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/cli/terminal.h"
#include "host/link/io.h"
#include "host/link/link.h"

enum {
    BUFFER_SIZE = 256 << 10,
    SEND_SECONDS = 60
};

typedef struct {
    LinkTarget target;
    bool root;
    int repeat;
    int timeout_seconds;
    char **actions;
} Plan;

static void *copy_stdin(void *data)
{
    const int socket = GPOINTER_TO_INT(data);
    char bytes[BUFFER_SIZE];
    ssize_t got = 0;
    while ((got = read(STDIN_FILENO, bytes, sizeof bytes)) > 0 &&
           io_send_all(socket, bytes, got, deadline_in_seconds(SEND_SECONDS)))
        ;
    shutdown(socket, SHUT_WR);
    close(socket);
    return NULL;
}

static bool run(Link *link, const char *line, GError **error)
{
    g_autoptr(Channel) channel = link_run(link, line, error);
    if (!channel)
        return false;
    const int socket = channel_socket(channel);
    g_thread_unref(io_thread_new("stdin", copy_stdin, GINT_TO_POINTER(dup(socket))));
    char bytes[BUFFER_SIZE];
    for (ssize_t got = 0; (got = read(socket, bytes, sizeof bytes)) != 0;) {
        if (got > 0)
            fwrite(bytes, 1, got, stdout);
        else if (!io_would_block() || !io_wait(socket, POLLIN, INT64_MAX))
            return FAIL(error, STATUS_FAILED, "cannot read the channel: %s", g_strerror(errno));
    }
    g_autofree char *diagnostics = channel_diagnostics(channel);
    fputs(diagnostics, stderr);
    return true;
}

static bool capture(Link *link, const char *line, int timeout_seconds, GError **error)
{
    g_auto(CommandResult) result = {0};
    if (!link_capture(link, line, timeout_seconds, &result, error))
        return false;
    fwrite(result.output->str, 1, result.output->len, stdout);
    printf("status %d%s%s\n", result.status, *result.diagnostics ? " " : "", result.diagnostics);
    return true;
}

static bool upload(Link *link, const char *file, const char *path, GError **error)
{
    char *bytes = NULL;
    size_t size = 0;
    if (!g_file_get_contents(file, &bytes, &size, error))
        return false;
    g_autoptr(GBytes) content = g_bytes_new_take(bytes, size);
    return link_upload(link, path, content, error);
}

static bool hold(Link *link, const char *line, GPtrArray *held, GError **error)
{
    Channel *channel = link_run(link, line, error);
    g_ptr_array_add(held, channel);
    return channel != NULL;
}

static bool perform(const Plan *plan, GError **error)
{
    g_autoptr(Link) link = link_open(&plan->target, &terminal_console, error);
    bool ok = link && (!plan->root || link_restart_as_root(link, error));
    g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func((GDestroyNotify)channel_free);
    for (char **word = plan->actions; ok && *word; word++) {
        if (g_str_equal(*word, "name")) {
            puts(link_name(link));
        } else if (g_str_equal(*word, "drop")) {
            g_ptr_array_set_size(held, 0);
        } else if (g_str_equal(*word, "run") && word[1]) {
            ok = run(link, *++word, error);
        } else if (g_str_equal(*word, "capture") && word[1]) {
            ok = capture(link, *++word, plan->timeout_seconds, error);
        } else if (g_str_equal(*word, "hold") && word[1]) {
            ok = hold(link, *++word, held, error);
        } else if (g_str_equal(*word, "upload") && word[1] && word[2]) {
            ok = upload(link, word[1], word[2], error);
            word += 2;
        } else {
            ok = FAIL(error, STATUS_USAGE, "bad action '%s'", *word);
        }
    }
    return ok;
}

static void ignore_signal(int number G_GNUC_UNUSED)
{
}

int main(int argc, char **argv)
{
    Plan plan = {.repeat = 1, .timeout_seconds = SEND_SECONDS};
    g_autofree char *serial = NULL;
    g_autofree char *ssh = NULL;
    g_autofree char *via = NULL;
    g_auto(GStrv) ssh_options = NULL;
    gboolean local = FALSE;
    gboolean root = FALSE;
    gboolean survive = FALSE;
    const GOptionEntry entries[] = {
        {"serial", 0, 0, G_OPTION_ARG_FILENAME, &serial, NULL, NULL},
        {"ssh", 0, 0, G_OPTION_ARG_FILENAME, &ssh, NULL, NULL},
        {"ssh-option", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &ssh_options, NULL, NULL},
        {"via", 0, 0, G_OPTION_ARG_FILENAME, &via, NULL, NULL},
        {"local", 0, 0, G_OPTION_ARG_NONE, &local, NULL, NULL},
        {"root", 0, 0, G_OPTION_ARG_NONE, &root, NULL, NULL},
        {"repeat", 0, 0, G_OPTION_ARG_INT, &plan.repeat, "connect this many times", NULL},
        {"timeout", 0, 0, G_OPTION_ARG_INT, &plan.timeout_seconds, "for capture", NULL},
        {"survive-ctrl-c", 0, 0, G_OPTION_ARG_NONE, &survive, "as a recording does", NULL},
        {0}};
    g_autoptr(GOptionContext) context = g_option_context_new("ACTION...");
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(GError) error = NULL;
    bool ok = g_option_context_parse(context, &argc, &argv, &error);
    plan.target = (LinkTarget){serial, ssh, ssh_options, via, local};
    plan.root = root;
    plan.actions = argv + 1;
    if (survive)
        signal(SIGINT, ignore_signal);
    setvbuf(stdout, NULL, _IONBF, 0);
    for (int round = 0; ok && round < plan.repeat; round++)
        ok = perform(&plan, &error);
    if (!ok)
        console_notice(&terminal_console, "%s", error->message);
    return ok ? STATUS_OK : (int)error_status(error);
}
