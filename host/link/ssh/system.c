#include "host/link/ssh/system.h"

#include <errno.h>
#include <unistd.h>

#include "host/link/backend.h"
#include "host/link/process.h"

typedef struct {
    Link link;
    char **launcher;
    char *folder; /* private, for the control socket; NULL when the master is the user's */
    char *control_path;
    Channel *master;
    Channel *sweeper; /* removes the folder if devprof is killed */
} SystemLink;

char *ssh_wrap_command(const char *command)
{
    g_autofree char *quoted = g_shell_quote(command);
    return g_strconcat("exec sh -c ", quoted, NULL);
}

bool ssh_system_has_master(const SshConfig *config)
{
    const char *path = ssh_config_get(config, "controlpath");
    return path && g_file_test(path, G_FILE_TEST_EXISTS);
}

/* The first value of an option counts, so ours that must hold come before the user's. */
static char **make_launcher(const SystemLink *link, const SshConfig *config, bool host_is_known,
                            const char *role)
{
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_strv_builder_add_many(argv, "ssh", "-T", "-a", "-x", role, "-oControlPersist=no",
                            "-oRemoteCommand=none", "-oClearAllForwardings=yes",
                            "-oPermitLocalCommand=no", "-oLogLevel=ERROR", NULL);
    if (link->control_path)
        g_strv_builder_add_many(argv, "-S", link->control_path, NULL);
    if (host_is_known)
        g_strv_builder_add(argv, "-oStrictHostKeyChecking=yes");
    else if (!ssh_config_is_on(config, "stricthostkeychecking"))
        g_strv_builder_add(argv, "-oStrictHostKeyChecking=accept-new");
    g_strv_builder_addv(argv, (const char **)config->ssh_flags->pdata);
    g_autofree char *timeout = g_strdup_printf("-oConnectTimeout=%d", config->connect_seconds);
    /* Keepalives end an ssh that outlives devprof on a dead network. */
    g_strv_builder_add_many(argv, timeout, "-oServerAliveInterval=15", "--", config->alias, NULL);
    return g_strv_builder_end(argv);
}

static Channel *system_run(Link *base, const char *command, GError **error)
{
    const SystemLink *link = (SystemLink *)base;
    g_autofree char *wrapped = ssh_wrap_command(command);
    return process_run_through((const char *const *)link->launcher, base->name, wrapped, error);
}

static void system_clear(Link *base)
{
    SystemLink *link = (SystemLink *)base;
    channel_free(link->master);
    if (link->folder) {
        unlink(link->control_path);
        rmdir(link->folder);
    }
    channel_free(link->sweeper);
    g_free(link->folder);
    g_free(link->control_path);
    g_strfreev(link->launcher);
}

/* The master runs `cat`, so it ends by itself when devprof does. */
static bool start_master(SystemLink *link, const SshConfig *config, bool host_is_known,
                         GError **error)
{
    /* Not $TMPDIR, which may be too long for a socket's address. */
    link->folder = g_strdup("/tmp/devprof-ssh-XXXXXX");
    link->control_path = g_mkdtemp(link->folder) ? g_strconcat(link->folder, "/s", NULL) : NULL;
    if (!link->control_path) {
        g_clear_pointer(&link->folder, g_free);
        return FAIL(error, STATUS_FAILED, "cannot create a folder in /tmp: %s", g_strerror(errno));
    }
    link->sweeper = process_run(
        (const char *[]){"sh", "-c", "read -r _; rm -f \"$0/s\"; rmdir \"$0\"", link->folder, NULL},
        NULL);
    g_auto(GStrv) launcher = make_launcher(link, config, host_is_known, "-oControlMaster=yes");
    link->master = process_run_through((const char *const *)launcher, config->name, "cat", error);
    return link->master != NULL;
}

Link *ssh_system_open(const SshConfig *config, bool host_is_known, GError **error)
{
    static const LinkOps ops = {system_run, link_upload_with_cat, NULL, system_clear};
    SystemLink *link = g_new0(SystemLink, 1);
    link->link = (Link){&ops, LINK_SSH, g_strdup(config->name)};
    if (!ssh_system_has_master(config) && !start_master(link, config, host_is_known, error)) {
        link_free(&link->link);
        return NULL;
    }
    link->launcher = make_launcher(link, config, host_is_known, "-oControlMaster=no");
    return &link->link;
}
