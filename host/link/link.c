#include "host/link/link.h"

#include "host/link/adb/adb.h"
#include "host/link/backend.h"
#include "host/link/channel.h"
#include "host/link/command.h"
#include "host/link/ssh/ssh.h"

enum {
    SSH_FAILURE_STATUS = 255,
    UPLOAD_BASE_SECONDS = 30,
    SLOWEST_BYTES_PER_SECOND = 8 << 10,
};

Link *link_open(const LinkTarget *target, const Console *console, GError **error)
{
    if (target->local)
        return command_link_local();
    if (target->via)
        return command_link_via(target->via, error);
    if (target->ssh)
        return ssh_link_open(target->ssh, target->ssh_options, console, error);
    return adb_link_open(target->serial, console, error);
}

void link_free(Link *link)
{
    if (!link)
        return;
    link->ops->clear(link);
    g_free(link->name);
    g_free(link);
}

LinkKind link_kind(const Link *link)
{
    return link->kind;
}

const char *link_name(const Link *link)
{
    return link->name;
}

bool link_upload(Link *link, const char *path, GBytes *content, GError **error)
{
    return link->ops->upload(link, path, content, error);
}

bool link_restart_as_root(Link *link, GError **error)
{
    if (!link->ops->restart_as_root)
        return FAIL(error, STATUS_REFUSED, "%s is not an ADB device", link->name);
    return link->ops->restart_as_root(link, error);
}

Channel *link_run(Link *link, const char *command, GError **error)
{
    return link->ops->run(link, command, error);
}

bool link_capture(Link *link, const char *command, int timeout_seconds, CommandResult *result,
                  GError **error)
{
    *result = (CommandResult){0};
    g_autoptr(Channel) channel = link_run(link, command, error);
    return channel && channel_exchange(channel, NULL, timeout_seconds, result, error);
}

int link_upload_timeout_seconds(GBytes *content)
{
    return UPLOAD_BASE_SECONDS + (int)(g_bytes_get_size(content) / SLOWEST_BYTES_PER_SECOND);
}

bool link_upload_with_cat(Link *link, const char *path, GBytes *content, GError **error)
{
    g_autofree char *quoted = g_shell_quote(path);
    /* Without chmod, a file that exists keeps its mode. `docker exec` without -i gives cat no
     * input, and all would seem well. */
    g_autofree char *command = g_strdup_printf(
        "f=%s; umask 077; true >\"$f\" && "
        "{ ! command -v chmod >/dev/null || chmod 700 \"$f\"; } && "
        "cat >\"$f\" && { test -s \"$f\" || %s; }",
        quoted,
        g_bytes_get_size(content) > 0 ? "! echo 'the link passes no input on' >&2" : "true");
    g_autoptr(Channel) channel = link_run(link, command, error);
    g_auto(CommandResult) result = {0};
    if (!channel ||
        !channel_exchange(channel, content, link_upload_timeout_seconds(content), &result, error))
        return false;
    if (result.status != 0)
        return FAIL(error, result.status == SSH_FAILURE_STATUS ? STATUS_NO_DEVICE : STATUS_REFUSED,
                    "cannot write %s: %s", path,
                    *result.diagnostics ? result.diagnostics : g_strchomp(result.output->str));
    return true;
}
