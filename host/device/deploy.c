#include "host/device/deploy.h"

#include <elf.h>

#include "host/device/agents.h"

#define PLACE_TAG "devprof-place "
#define NO_CHMOD_TAG "devprof-no-chmod"
#define UNFIT_TAG "devprof-unfit "

enum {
    COMMAND_SECONDS = 30
};

/* An agent runs only from where no other user could have swapped it: our own file, in a folder that
 * is ours or root's, and is sticky or writable by its owner alone. Android's folder belongs to
 * adb's user. Only ls shows modes, so the usual folders go without it, and so does a device that
 * lacks it. It is not run for the folders after the one that has the agent. */
static const char find_script[] =
    "agent=; echo; fit() { "
    "case $d in /data/local/tmp) return;; /tmp|/var/tmp|/dev/shm) [ -k \"$d\" ] && return;; esac; "
    "[ -O \"$d\" ] || [ -k \"$d\" ] || return; [ -z \"$agent\" ] || return 0; "
    "set -- $(ls -ldnL \"$d\" 2>/dev/null); [ -O \"$d\" ] || [ \"$3\" = 0 ] || return; "
    "[ -k \"$d\" ] || case $1 in ?????w*|????????w*) false; esac; }; "
    "for d in \"$TMPDIR\" /data/local/tmp /tmp /var/tmp /dev/shm \"$XDG_RUNTIME_DIR\" /run "
    "\"$HOME\"; do "
    "[ -d \"$d\" ] || continue; "
    "if fit; then "
    "echo \"" PLACE_TAG "$d\"; "
    "for f in \"$d\"/devprof-agent-$1-*; do "
    "[ -z \"$agent\" ] && [ -O \"$f\" ] && [ -x \"$f\" ] && [ ! -L \"$f\" ] && agent=$f; done; "
    "else echo \"" UNFIT_TAG "$d\"; fi; done; "
    "[ -z \"$agent\" ] || exec \"$agent\" $2";

static void read_places(const char *preamble, GPtrArray *places, GString *tried)
{
    g_auto(GStrv) lines = g_strsplit_set(preamble, "\r\n", -1);
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, UNFIT_TAG))
            g_string_append_printf(tried, "\n%s: another user could replace files in it",
                                   *line + strlen(UNFIT_TAG));
        if (g_str_has_prefix(*line, PLACE_TAG) &&
            !g_ptr_array_find_with_equal_func(places, *line + strlen(PLACE_TAG), g_str_equal, NULL))
            g_ptr_array_add(places, g_strdup(*line + strlen(PLACE_TAG)));
    }
}

static Arch arch_from_elf(const GString *output)
{
    const char *start = memmem(output->str, output->len, ELFMAG, SELFMAG);
    Cursor bytes = cursor_over(start, start ? output->len - (size_t)(start - output->str) : 0);
    Elf32_Ehdr header;
    cursor_read(&bytes, &header, sizeof header);
    return header.e_machine == EM_X86_64    ? ARCH_X86_64
           : header.e_machine == EM_AARCH64 ? ARCH_ARM64
           : header.e_machine == EM_ARM     ? ARCH_ARM
                                            : ARCH_UNKNOWN;
}

/* Leaves out the stand-in for chmod where the device has its own. */
static bool choose_images(Link *link, AgentImages *images, GError **error)
{
    static const char tag[] = "devprof-machine ";
    g_auto(CommandResult) result = {0};
    /* Without uname, the header of any program tells. */
    if (!link_capture(link,
                      "exec sh -c 'command -v chmod >/dev/null || echo " NO_CHMOD_TAG "; "
                      "m=$(uname -m) && echo devprof-machine $m || cat /proc/self/exe'",
                      COMMAND_SECONDS, &result, error))
        return false;
    const char *answer = strstr(result.output->str, tag);
    g_autofree char *machine =
        answer ? g_strndup(answer + strlen(tag), strcspn(answer + strlen(tag), "\r\n")) : NULL;
    if (!agents_find(machine ? arch_from_machine(machine) : arch_from_elf(result.output), images))
        return FAIL(error, STATUS_REFUSED,
                    "%s has %s CPU, and devprof has agents for x86-64, arm64 and armv7 only",
                    link_name(link), machine ? machine : "an unknown");
    if (!strstr(result.output->str, NO_CHMOD_TAG))
        g_clear_pointer(&images->chmod, g_bytes_unref);
    return true;
}

/* cat may be a busybox or toybox that holds chmod. Otherwise a dynamic loader runs ours, which
 * makes its own file executable; what is then uploaded over that file keeps the mode. */
static bool create_executable(Link *link, const char *path, GBytes *chmod, GError **error)
{
    g_autofree char *quoted = g_shell_quote(path);
    g_autofree char *command =
        g_strdup_printf("f=%s; { (exec -a chmod cat 700 \"$f\"); for loader in /lib*/ld-*.so*; do "
                        "[ -x \"$f\" ] || \"$loader\" \"$f\" <\"$f\"; done; } >/dev/null 2>&1; "
                        "[ -x \"$f\" ] || echo " NO_CHMOD_TAG,
                        quoted);
    g_auto(CommandResult) result = {0};
    return link_upload(link, path, chmod, error) &&
           link_capture(link, command, COMMAND_SECONDS, &result, error) &&
           (!strstr(result.output->str, NO_CHMOD_TAG) ||
            FAIL(error, STATUS_REFUSED,
                 "it is noexec, or the device has neither chmod nor a dynamic loader"));
}

static Session *install_at(Link *link, const char *place, const AgentImages *images,
                           const char *build, bool inspects, const Console *console, GError **error)
{
    GBytes *image = images->agent;
    g_autofree char *random = g_uuid_string_random();
    g_autofree char *path = g_strdup_printf("%s/devprof-upload-%.8s", place, random);
    g_autofree char *quoted = g_shell_quote(path);
    const Identity content =
        identity_from_content(g_bytes_get_data(image, NULL), g_bytes_get_size(image));
    g_autofree char *install = inspects ? g_strdup_printf("exec %s serve inspect once", quoted)
                                        : g_strdup_printf("exec %s install %s %s", quoted,
                                                          identity_text(&content).text, build);
    const bool uploaded = (!images->chmod || create_executable(link, path, images->chmod, error)) &&
                          link_upload(link, path, image, error);
    Session *session = uploaded ? session_start(link, install, NULL, console, error) : NULL;
    if (!session) {
        g_autofree char *remove = g_strconcat("rm -f ", quoted, NULL);
        g_auto(CommandResult) ignored = {0};
        link_capture(link, remove, COMMAND_SECONDS, &ignored, NULL);
    }
    return session;
}

static Session *install(Link *link, Deployment *deployment, const char *build, GString *tried,
                        const Console *console, GError **error)
{
    g_auto(AgentImages) images = {0};
    if (!choose_images(link, &images, error))
        return NULL;
    for (guint i = 0; i < deployment->places->len; i++) {
        const char *place = deployment->places->pdata[i];
        g_autoptr(GError) cause = NULL;
        Session *session =
            install_at(link, place, &images, build, deployment->inspects, console, &cause);
        if (session) {
            deployment->uploaded_bytes += g_bytes_get_size(images.agent);
            return session;
        }
        if (error_status(cause) == STATUS_NO_DEVICE) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return NULL;
        }
        g_string_append_printf(tried, "\n%s: %s", place, cause->message);
    }
    error_set(error, STATUS_REFUSED,
              "%s has no place to run the agent from; point TMPDIR there at a writable folder that "
              "is not mounted noexec. Tried:%s",
              link_name(link), tried->str);
    return NULL;
}

Session *deploy_agent(Link *link, Deployment *deployment, const Console *console, GError **error)
{
    g_autofree char *build = agents_build_name();
    /* adbd runs sh, but a login shell may not be a POSIX one. */
    const char *mode = deployment_mode(deployment);
    g_autofree char *command =
        link_kind(link) == LINK_ADB
            ? g_strdup_printf("set -- %s '%s'; %s", build, mode, find_script)
            : g_strdup_printf("exec sh -c '%s' sh %s '%s'", find_script, build, mode);
    g_autoptr(GString) preamble = g_string_new(NULL);
    g_autoptr(GString) tried = g_string_new(NULL);
    g_autoptr(GError) cause = NULL;
    Session *session = session_start(link, command, preamble, console, &cause);
    read_places(preamble->str, deployment->places, tried);
    if (session)
        return session;
    if (error_status(cause) == STATUS_NO_DEVICE)
        g_propagate_error(error, g_steal_pointer(&cause));
    else if (!deployment->places->len && !tried->len)
        error_set(error, STATUS_NO_DEVICE, "cannot run a shell on %s: %s", link_name(link),
                  cause->message);
    else
        return install(link, deployment, build, tried, console, error);
    return NULL;
}
