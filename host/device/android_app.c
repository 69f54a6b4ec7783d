#include "host/device/android_app.h"

#include "host/device/android.h"

#define LAUNCHER "-a android.intent.action.MAIN -c android.intent.category.LAUNCHER"

enum {
    COMMAND_SECONDS = 30
};

void android_app_clear(AndroidApp *app)
{
    g_clear_pointer(&app->activity, g_free);
}

bool android_is_package_name(const char *text)
{
    return g_regex_match_simple("^[A-Za-z]\\w*(\\.\\w+)*$", text,
                                G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0) &&
           g_str_is_ascii(text);
}

/* The line's stdout and stderr, for g_free. Android's tools often fail with status zero, and old
 * adbd drops the status, so only their words count. */
G_GNUC_PRINTF(3, 4)
static char *shell_ask(Link *link, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *merged = g_strdup_printf("{ %s; } </dev/null 2>&1", line);
    g_auto(CommandResult) result = {0};
    return link_capture(link, merged, COMMAND_SECONDS, &result, error)
               ? g_strstrip(g_strdup(result.output->str))
               : NULL;
}

static bool has_line(const char *text, const char *pattern)
{
    return g_regex_match_simple(pattern, text,
                                G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_NEWLINE_ANYCRLF, 0);
}

/* Old versions of these tools have no --user, and old phones no other user. */
static char *with_user(const char *command, const AndroidApp *app)
{
    return app->user ? g_strdup_printf("%s --user %u", command, app->user) : g_strdup(command);
}

static char *tool_prefix(const char *tool, const AndroidApp *app)
{
    g_autofree char *command = g_strdup_printf("%s %s", tool, app->package);
    return with_user(command, app);
}

static bool classify(Device *device, AndroidApp *app, GError **error)
{
    g_autofree char *run_as = tool_prefix("run-as", app);
    g_autofree char *runner = tool_prefix("simpleperf_app_runner", app);
    g_autofree char *find = with_user("pm path", app);
    g_autofree char *answer =
        shell_ask(device->link, error, "%s echo runs-as-app || { %s %s; %s --show-app-type; }",
                  run_as, find, app->package, runner);
    if (!answer)
        return false;
    if (has_line(answer, "^runs-as-app$"))
        app->kind = APP_DEBUGGABLE;
    else if (!has_line(answer, "^package:"))
        return FAIL(error, STATUS_REFUSED,
                    "%s is not installed on %s; 'adb shell pm list packages' shows what is",
                    app->package, link_name(device->link));
    else if (has_line(answer, "^(profileable|debuggable)$")) /* some vendors break run-as */
        app->kind = APP_PROFILEABLE;
    else if (has_line(answer, "^non_profileable$") ||
             device_info(device)->android_api < ANDROID_10_API)
        app->kind = APP_RELEASE;
    else
        app->kind = APP_UNDECIDED;
    return true;
}

bool android_app_find(Device *device, const char *package, AndroidApp *app, GError **error)
{
    if (!device_info(device)->android_api)
        return FAIL(error, STATUS_REFUSED,
                    "--app needs Android, which %s does not run; use -p NAME",
                    link_name(device->link));
    g_autofree char *user = shell_ask(device->link, error, "am get-current-user");
    if (!user)
        return false;
    *app = (AndroidApp){.package = package, .user = (unsigned)g_ascii_strtoull(user, NULL, 10)};
    return classify(device, app, error);
}

/* Asking to resolve one would give the system's chooser for an app that has several. */
static bool find_activity(Link *link, AndroidApp *app, GError **error)
{
    g_autofree char *query = with_user("cmd package query-activities --brief", app);
    g_autofree char *answer = shell_ask(link, error, "%s " LAUNCHER " %s", query, app->package);
    if (!answer)
        return false;
    g_autofree char *own = g_strconcat(app->package, "/", NULL);
    const char *first = strstr(answer, own);
    app->activity = first ? g_strndup(first, strcspn(first, " \r\n")) : NULL;
    return first || FAIL(error, STATUS_REFUSED,
                         "%s has no launcher activity; start it yourself, and leave out --launch",
                         app->package);
}

bool android_app_stop(Link *link, AndroidApp *app, GError **error)
{
    if (!find_activity(link, app, error))
        return false;
    /* A process that is still dying would be taken for the new one. */
    g_autofree char *stop = with_user("am force-stop", app);
    g_autofree char *ignored =
        shell_ask(link, error,
                  "%s %s; n=0; while [ $n -lt 40 ] && pidof %s; do sleep 0.05; n=$((n + 1)); done",
                  stop, app->package, app->package);
    return ignored != NULL;
}

bool android_app_launch(Link *link, const AndroidApp *app, GError **error)
{
    g_autofree char *start = with_user("am start", app);
    g_autofree char *activity = g_shell_quote(app->activity);
    g_autofree char *answer = shell_ask(link, error, "%s " LAUNCHER " -n %s", start, activity);
    return answer && (!has_line(answer, "^(Error|Exception|Security exception)") ||
                      FAIL(error, STATUS_REFUSED, "cannot launch %s: %s", app->activity, answer));
}

Session *android_app_start_agent(Device *device, const AndroidApp *app, GError **error)
{
    /* An app may execute only what lies in its own folder, where run-as starts. */
    g_autofree char *run_as = tool_prefix("run-as", app);
    g_autofree char *source = g_shell_quote(device_info(device)->agent_path);
    g_autofree char *random = g_uuid_string_random();
    g_autofree char *copy = g_strdup_printf("./devprof-agent-%.8s", random);
    g_autofree char *command =
        g_strdup_printf("cat %s | %s sh -c 'cat >%s && chmod 700 %s' && exec %s %s serve once",
                        source, run_as, copy, copy, run_as, copy);
    g_autoptr(GError) cause = NULL;
    Session *session = session_start(device->link, command, NULL, device->console, &cause);
    if (session)
        return session;
    g_free(shell_ask(device->link, NULL, "%s rm -f %s", run_as, copy));
    error_set(error, error_status(cause), "cannot run the agent as %s: %s; try --simpleperf",
              app->package, cause->message);
    return NULL;
}
