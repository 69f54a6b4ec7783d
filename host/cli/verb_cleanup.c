#include "host/base/text.h"
#include "host/cli/run_flags.h"

static void print_lines(const char *label, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autofree char *printable = text_printable(*line);
        if (*printable)
            printf("%s %s\n", label, printable);
    }
}

static Status run(Invocation *invocation, GError **error)
{
    g_autoptr(Device) device = cli_parse(invocation, (const Option *[]){NULL}, error)
                                   ? cli_open_device(invocation, error)
                                   : NULL;
    if (!device)
        return STATUS_OK;
    /* A starting agent has restored all that it could. Asking again tells of what it could not. */
    device->may_hold_settings = true;
    if (!device_restore_settings(device, error))
        return STATUS_OK;
    AUTO_BUFFER folders = {0};
    for (guint i = 0; i < device->deployment.places->len; i++)
        buffer_string(&folders, device->deployment.places->pdata[i]);
    Cursor removed;
    if (session_request(device->session, WIRE_UNINSTALL, &folders, NULL, &removed, error))
        print_lines("Removed", cursor_string(&removed));
    return STATUS_OK;
}

const Verb verb_cleanup = {
    .name = "cleanup",
    .summary = "Restore what a dead run left changed, and remove the agent",
    .synopsis = "",
    .examples = "  devprof --serial X cleanup\n"
                "  devprof --ssh me@board --root cleanup    # after a run with --root\n",
    .uses_device = true,
    .run = run,
};
