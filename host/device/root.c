#include "host/device/root.h"

enum {
    PROBE_SECONDS = 30,
};

typedef struct {
    Link *link;
    const Console *console;
    const char *agent; /* quoted */
    const char *mode;
    GString *answers; /* a line for each way that was refused */
    GError *link_error;
} Attempt;

static void note_answer(Attempt *attempt, const char *way, const char *output,
                        const char *diagnostics)
{
    g_autofree char *answer = g_strconcat(output, " ", diagnostics, NULL);
    g_string_append_printf(attempt->answers, "\n%s: %s", way,
                           g_strstrip(g_strdelimit(answer, "\r\n", ' ')));
}

/* AOSP's su and sudo take the words of a command; every other su takes a line. */
static char *way_command(const Attempt *attempt, const char *way, const char *mode)
{
    const bool takes_a_line = g_str_has_suffix(way, "-c");
    g_autofree char *line =
        g_strdup_printf("%s%s %s", takes_a_line ? "exec " : "", attempt->agent, mode);
    g_autofree char *quoted = g_shell_quote(line);
    return g_strdup_printf("exec %s %s", way, takes_a_line ? quoted : line);
}

static Session *start_by(Attempt *attempt, const char *way)
{
    g_autofree char *command = way_command(attempt, way, attempt->mode);
    g_autoptr(GString) output = g_string_new(NULL);
    g_autoptr(GError) cause = NULL;
    g_autoptr(Session) session =
        session_start(attempt->link, command, output, attempt->console, &cause);
    if (session && session_info(session)->numbers.uid == 0)
        return g_steal_pointer(&session);
    if (cause && error_status(cause) != STATUS_REFUSED)
        attempt->link_error = g_error_new(DEVPROF_ERROR, (int)error_status(cause), "with '%s': %s",
                                          way, cause->message);
    else
        note_answer(attempt, way, output->str, cause ? cause->message : "it did not give root");
    return NULL;
}

static bool answered(const Attempt *attempt, const char *pattern)
{
    return g_regex_match_simple(pattern, attempt->answers->str, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

/* A root manager may ask on the screen for each use, so its su runs once and with no trial. AOSP's
 * never asks, and rejects -c at once. */
static Session *start_on_android(Attempt *attempt)
{
    Session *session = start_by(attempt, "su -c");
    return session || attempt->link_error || answered(attempt, "denied|not found")
               ? session
               : start_by(attempt, "su 0");
}

/* A su that wants a password logs a failed login and stalls, so it is left alone where there is a
 * sudo. Its trial has nothing to read, and so fails instead of waiting. */
static Session *start_on_linux(Attempt *attempt)
{
    Session *session = start_by(attempt, "sudo -n");
    if (session || attempt->link_error || !answered(attempt, "not found|no such file"))
        return session;
    g_autofree char *ask_uid = way_command(attempt, "su -c", "uid");
    g_autofree char *trial = g_strconcat(ask_uid, " </dev/null", NULL);
    g_auto(CommandResult) result = {0};
    if (!link_capture(attempt->link, trial, PROBE_SECONDS, &result, &attempt->link_error))
        return NULL;
    if (strstr(result.output->str, "uid=0."))
        return start_by(attempt, "su -c");
    note_answer(attempt, "su -c", result.output->str, result.diagnostics);
    return NULL;
}

Session *root_start_agent(Link *link, const char *agent_path, const char *mode, bool is_android,
                          const Console *console, GError **error)
{
    g_autofree char *agent = g_shell_quote(agent_path);
    g_autoptr(GString) answers = g_string_new(NULL);
    Attempt attempt = {link, console, agent, mode, answers, NULL};
    Session *session = is_android ? start_on_android(&attempt) : start_on_linux(&attempt);
    if (attempt.link_error)
        g_propagate_error(error, attempt.link_error);
    else if (!session)
        error_set(error, STATUS_REFUSED,
                  "cannot become root on %s; %s, or leave out --root. Tried:%s", link_name(link),
                  is_android ? "use a userdebug build, allow Shell in the phone's root manager"
                             : "log in as root, allow sudo without a password",
                  answers->str);
    return session;
}
