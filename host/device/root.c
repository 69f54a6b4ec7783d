#include "host/device/root.h"

enum {
    PROBE_SECONDS = 30
}; /* su may be asking on the phone's screen */

typedef struct {
    const char *prefix;
    bool takes_a_line; /* and not the words of a command */
} Way;

/* AOSP's su has no -c. */
static const Way ways[] = {{"sudo -n", false}, {"su 0", false}, {"su -c", true}};

static char *agent_command(const Way *way, const char *agent_path, const char *mode)
{
    g_autofree char *path = g_shell_quote(agent_path);
    g_autofree char *line =
        g_strdup_printf("%s%s %s", way->takes_a_line ? "exec " : "", path, mode);
    g_autofree char *quoted = g_shell_quote(line);
    return g_strdup_printf("exec %s %s", way->prefix, way->takes_a_line ? quoted : line);
}

Session *root_start_agent(Link *link, const char *agent_path, const Console *console,
                          GError **error)
{
    g_autoptr(GString) answers = g_string_new(NULL);
    for (const Way *way = ways; way < ways + G_N_ELEMENTS(ways); way++) {
        /* With nothing to read, a request for a password fails instead of waiting. */
        g_autofree char *ask_uid = agent_command(way, agent_path, "uid");
        g_autofree char *probe = g_strconcat(ask_uid, " </dev/null", NULL);
        g_auto(CommandResult) result = {0};
        if (!link_capture(link, probe, PROBE_SECONDS, &result, error))
            return NULL;
        if (strstr(result.output->str, "uid=0.")) {
            g_autofree char *serve = agent_command(way, agent_path, "serve");
            return session_start(link, serve, NULL, console, error);
        }
        char *answer = g_strstrip(*result.diagnostics ? result.diagnostics : result.output->str);
        g_string_append_printf(answers, "\n%s: %s", way->prefix, g_strdelimit(answer, "\r\n", ' '));
    }
    error_set(error, STATUS_REFUSED,
              "cannot become root on %s; log in as root, allow sudo without a password, or leave "
              "out --root. Tried:%s",
              link_name(link), answers->str);
    return NULL;
}
