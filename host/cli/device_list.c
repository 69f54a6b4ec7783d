#include "host/cli/device_list.h"

#include "host/base/textfile.h"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DeviceFlags, device_flags_clear)

static guint length_of(char **list)
{
    return list ? g_strv_length(list) : 0;
}

guint device_flags_count(const DeviceFlags *flags)
{
    return length_of(flags->serials) + length_of(flags->ssh_hosts) + length_of(flags->vias) +
           flags->local;
}

static bool add_each(Roster *roster, const DeviceFlags *flags, Member member, GError **error)
{
    member.root = flags->root;
    bool added = true;
    for (char **serial = flags->serials; added && serial && *serial; serial++) {
        member.target = (LinkTarget){.serial = *serial};
        added = roster_add(roster, member, error);
    }
    for (char **host = flags->ssh_hosts; added && host && *host; host++) {
        member.target = (LinkTarget){.ssh = *host, .ssh_options = flags->ssh_options};
        added = roster_add(roster, member, error);
    }
    for (char **via = flags->vias; added && via && *via; via++) {
        member.target = (LinkTarget){.via = *via};
        added = roster_add(roster, member, error);
    }
    member.target = (LinkTarget){.local = true};
    return added && (!flags->local || roster_add(roster, member, error));
}

bool device_list_add_flags(Roster *roster, const DeviceFlags *flags, GError **error)
{
    return add_each(roster, flags, (Member){0}, error);
}

/* As in ssh, the first value of an option counts, so the line's own come first. */
static void inherit(DeviceFlags *flags, const DeviceFlags *common)
{
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    if (flags->ssh_options)
        g_strv_builder_addv(options, (const char **)flags->ssh_options);
    if (common->ssh_options)
        g_strv_builder_addv(options, (const char **)common->ssh_options);
    g_strfreev(flags->ssh_options);
    flags->ssh_options = g_strv_builder_end(options);
    if (!*flags->ssh_options)
        g_clear_pointer(&flags->ssh_options, g_strfreev);
    flags->root |= common->root;
}

/* What `adb devices` prints after a serial is of no use here. */
static char *command_line_of(const char *line)
{
    g_autoptr(GRegex) listed =
        g_regex_new("^([^-\\s]\\S*)\\s+(device|offline|unauthorized|no permissions)(\\s.*)?$",
                    G_REGEX_RAW, 0, NULL);
    g_autofree char *plain = g_regex_replace(listed, line, -1, 0, "\\1", 0, NULL);
    return g_strconcat("devices ", line[0] == '-' ? "" : "--serial ", plain, NULL);
}

static bool add_line(Roster *roster, const char *line, const DeviceFlags *common, GError **error)
{
    Member member = {0};
    const char *server = NULL;
    const Option own[] = {{"name", 0, OPTION_STRING, &member.name, NULL, NULL},
                          {"adb-server", 0, OPTION_STRING, &server, NULL, NULL},
                          {0}};
    g_autofree char *command = command_line_of(line);
    g_auto(GStrv) words = NULL;
    int count = 0;
    if (!g_shell_parse_argv(command, &count, &words, NULL))
        return FAIL(error, STATUS_USAGE, "a quote is not closed");
    g_auto(DeviceFlags) flags = {0};
    const int used = cli_parse_leading(&flags, own, count, words, error);
    if (used < 0)
        return false;
    if (used < count || device_flags_count(&flags) != 1)
        return FAIL(error, STATUS_USAGE,
                    "a line names one device: a serial, --ssh HOST or --via 'COMMAND'");
    g_autofree char *socket =
        server ? g_strconcat(g_str_has_prefix(server, "tcp:") ? "" : "tcp:", server, NULL) : NULL;
    member.adb_server = socket;
    inherit(&flags, common);
    return add_each(roster, &flags, member, error);
}

/* Editors and web pages leave no-break spaces and zero-width ones, which nobody can see. */
static char *tidy_line(const char *start, size_t length)
{
    g_autoptr(GString) line = g_string_new_len(start, (gssize)length);
    g_string_replace(line, "\u00a0", " ", 0);
    g_string_replace(line, "\u200b", "", 0);
    g_string_replace(line, "\ufeff", "", 0);
    return g_strstrip(g_strdup(line->str));
}

bool device_list_add_file(Roster *roster, const char *path, const DeviceFlags *common,
                          GError **error)
{
    g_autoptr(GBytes) bytes = textfile_read(path, error);
    if (!bytes)
        return false;
    Cursor text = textfile_cursor(bytes);
    if (cursor_left(&text) && memchr(text.at, '\0', cursor_left(&text)))
        return FAIL(error, STATUS_USAGE, "%s is not text; save it as UTF-8", path);
    bool has_device = false;
    unsigned number = 1;
    const uint8_t *counted = text.at;
    for (Cursor raw; textfile_next_line(&text, &raw);) {
        while (counted < raw.at)
            number += *counted++ == '\n';
        g_autofree char *line = tidy_line((const char *)raw.at, cursor_left(&raw));
        if (!line[0] || line[0] == '#' || g_str_equal(line, "List of devices attached"))
            continue;
        has_device = true;
        if (!add_line(roster, line, common, error)) {
            g_prefix_error(error, "%s, line %u: ", path, number);
            return false;
        }
    }
    return has_device ||
           FAIL(error, STATUS_USAGE, "%s names no device; write one on each line", path);
}
