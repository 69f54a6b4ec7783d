#include "host/link/command.h"

#include "host/link/backend.h"
#include "host/link/process.h"

#define SHELL "/bin/sh"

static Channel *local_run(Link *link G_GNUC_UNUSED, const char *command, GError **error)
{
    return process_run((const char *[]){SHELL, "-c", command, NULL}, error);
}

static Channel *via_run(Link *link, const char *command, GError **error)
{
    g_autofree char *script = g_strconcat(link->name, " \"$1\"", NULL);
    g_autofree char *device = g_strdup_printf("the device behind '%s'", link->name);
    return process_run_through((const char *[]){SHELL, "-c", script, "sh", NULL}, device, command,
                               error);
}

static void clear_nothing(Link *link G_GNUC_UNUSED)
{
}

static Link *command_link_new(const LinkOps *ops, LinkKind kind, const char *name)
{
    Link *link = g_new(Link, 1);
    *link = (Link){ops, kind, g_strdup(name)};
    return link;
}

Link *command_link_local(void)
{
    static const LinkOps ops = {local_run, link_upload_with_cat, NULL, clear_nothing};
    return command_link_new(&ops, LINK_LOCAL, "local");
}

Link *command_link_via(const char *via, GError **error)
{
    static const LinkOps ops = {via_run, link_upload_with_cat, NULL, clear_nothing};
    g_autofree char *text = g_strstrip(g_strdup(via));
    if (!g_shell_parse_argv(text, NULL, NULL, NULL)) {
        error_set(error, STATUS_USAGE,
                  "--via needs a command with balanced quotes, such as 'docker exec -i box sh -c'");
        return NULL;
    }
    return command_link_new(&ops, LINK_COMMAND, text);
}
