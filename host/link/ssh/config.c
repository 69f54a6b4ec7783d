#include "host/link/ssh/config.h"

#include <pwd.h>
#include <unistd.h>

#include "host/link/channel.h"
#include "host/link/io.h"
#include "host/link/process.h"

#define DEFAULT_KNOWN_HOSTS "~/.ssh/known_hosts ~/.ssh/known_hosts2"

enum {
    RESOLVE_SECONDS = 30,
    DEFAULT_CONNECT_SECONDS = 15
};

static const char *const defaults[][2] = {
    {"port", "22"},
    {"identityfile", "~/.ssh/id_ed25519\n~/.ssh/id_ecdsa\n~/.ssh/id_rsa"},
    {"userknownhostsfile", DEFAULT_KNOWN_HOSTS},
    {"globalknownhostsfile", "/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2"},
    {"stricthostkeychecking", "ask"},
    {"pubkeyauthentication", "yes"},
    {"passwordauthentication", "yes"},
    {"kbdinteractiveauthentication", "yes"},
    {"ciphers", "aes128-ctr,aes192-ctr,aes256-ctr"},
    {"macs", "hmac-sha2-256,hmac-sha2-512,hmac-sha1"},
    {"kexalgorithms", "curve25519-sha256,curve25519-sha256@libssh.org,ecdh-sha2-nistp256,"
                      "ecdh-sha2-nistp384,ecdh-sha2-nistp521,diffie-hellman-group16-sha512,"
                      "diffie-hellman-group-exchange-sha256,diffie-hellman-group14-sha256"},
};

const char *ssh_config_get(const SshConfig *config, const char *key)
{
    const char *value = g_hash_table_lookup(config->values, key);
    return value && g_ascii_strcasecmp(value, "none") != 0 ? value : NULL;
}

bool ssh_config_is_on(const SshConfig *config, const char *key)
{
    const char *value = ssh_config_get(config, key);
    return value && !g_strv_contains((const char *[]){"no", "false", "off", NULL}, value);
}

static void set_default(SshConfig *config, const char *key, const char *value)
{
    if (!g_hash_table_contains(config->values, key))
        g_hash_table_insert(config->values, g_strdup(key), g_strdup(value));
}

/* As in ssh, the first value of a key counts, but identity files add up. */
static void add_setting(SshConfig *config, const char *line)
{
    const size_t key_length = strcspn(line, " =");
    g_autofree char *key = g_ascii_strdown(line, (gssize)key_length);
    const char *value = line + key_length + strspn(line + key_length, " =");
    const char *earlier = g_hash_table_lookup(config->values, key);
    if (earlier && g_str_equal(key, "identityfile"))
        g_hash_table_insert(config->values, g_strdup(key), g_strjoin("\n", earlier, value, NULL));
    else
        set_default(config, key, value);
}

static void add_flag(SshConfig *config, const char *flag, const char *value)
{
    g_ptr_array_add(config->ssh_flags, g_strdup(flag));
    g_ptr_array_add(config->ssh_flags, g_strdup(value));
}

static bool ask_ssh(SshConfig *config, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "ssh", "-G", NULL);
    g_strv_builder_addv(builder, (const char **)config->ssh_flags->pdata);
    g_strv_builder_add_many(builder, "--", config->alias, NULL);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_autoptr(Channel) channel = process_run((const char *const *)argv, error);
    g_auto(CommandResult) result = {0};
    if (!channel || !channel_exchange(channel, NULL, RESOLVE_SECONDS, &result, error))
        return false;
    if (result.status != 0)
        return FAIL(error, STATUS_USAGE, "ssh rejects the settings for %s: %s", config->alias,
                    result.diagnostics);
    g_auto(GStrv) lines = g_strsplit(result.output->str, "\n", -1);
    for (char **line = lines; *line; line++)
        add_setting(config, *line);
    return true;
}

/* ssh looks in the account's home whatever $HOME says; devprof follows $HOME, as it does for every
 * other file. Returns the account's home, for g_free, if the two differ. */
static char *other_home(void)
{
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[NSS_BUFLEN_PASSWD * 4];
    getpwuid_r(getuid(), &entry, strings, sizeof strings, &found);
    return found && !g_str_equal(found->pw_dir, g_get_home_dir()) ? g_strdup(found->pw_dir) : NULL;
}

static bool read_with_ssh(SshConfig *config, char **settings, const char *account_home,
                          GError **error)
{
    config->ssh_flags = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    g_autofree char *file = g_build_filename(g_get_home_dir(), ".ssh", "config", NULL);
    if (account_home && g_file_test(file, G_FILE_TEST_EXISTS))
        add_flag(config, "-F", file);
    for (char **setting = settings; *setting; setting++)
        add_flag(config, "-o", *setting);
    if (!ask_ssh(config, error))
        return false;
    if (account_home) {
        g_autofree char *standard =
            g_strdup_printf("%s/.ssh/known_hosts %s/.ssh/known_hosts2", account_home, account_home);
        if (g_strcmp0(ssh_config_get(config, "userknownhostsfile"), standard) == 0)
            g_hash_table_remove(config->values, "userknownhostsfile");
    }
    return true;
}

static void point_ssh_at_home(SshConfig *config)
{
    g_autofree char *files = g_strjoinv("\" \"", config->user_known_hosts);
    g_autofree char *known_hosts = g_strdup_printf("UserKnownHostsFile=\"%s\"", files);
    if (*files)
        add_flag(config, "-o", known_hosts);
    for (char **file = config->identity_files; *file; file++)
        if (g_file_test(*file, G_FILE_TEST_EXISTS))
            add_flag(config, "-i", *file);
}

char *ssh_config_expand_path(const SshConfig *config, const char *path)
{
    GString *out = g_string_new(NULL);
    if (g_str_has_prefix(path, "~/")) {
        g_string_append(out, g_get_home_dir());
        path++;
    }
    g_autofree char *port = g_strdup_printf("%d", config->port);
    const char tokens[] = "%dhnpru";
    const char *values[] = {"%",  g_get_home_dir(), config->host,     config->alias,
                            port, config->user,     g_get_user_name()};
    for (; *path; path++) {
        const char *token = path[0] == '%' && path[1] ? strchr(tokens, path[1]) : NULL;
        if (token) {
            g_string_append(out, values[token - tokens]);
            path++;
        } else {
            g_string_append_c(out, *path);
        }
    }
    return g_string_free(out, FALSE);
}

static char **get_paths(const SshConfig *config, const char *key, const char *separator)
{
    const char *value = ssh_config_get(config, key);
    char **paths = g_regex_split_simple(separator, value ? value : "", 0, 0);
    for (char **path = paths; *path; path++) {
        g_autofree char *raw = *path;
        *path = ssh_config_expand_path(config, raw);
    }
    return paths;
}

static int get_number(const SshConfig *config, const char *key, int fallback)
{
    const char *text = ssh_config_get(config, key);
    guint64 number = fallback;
    if (text)
        g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT16, &number, NULL);
    return (int)number;
}

static void derive_fields(SshConfig *config)
{
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++)
        set_default(config, defaults[i][0], defaults[i][1]);
    set_default(config, "hostname", config->alias);
    set_default(config, "user", g_get_user_name());
    config->host = g_hash_table_lookup(config->values, "hostname");
    config->user = g_hash_table_lookup(config->values, "user");
    config->port = get_number(config, "port", SSH_DEFAULT_PORT);
    config->connect_seconds = get_number(config, "connecttimeout", DEFAULT_CONNECT_SECONDS);
    config->identity_files = get_paths(config, "identityfile", "\n");
    /* ssh prints these lists unquoted, so only a space that starts a new path separates. */
    config->user_known_hosts = get_paths(config, "userknownhostsfile", " +(?=[/~%])");
    config->global_known_hosts = get_paths(config, "globalknownhostsfile", " +(?=[/~%])");
    const bool bracketed = strchr(config->alias, ':') != NULL;
    config->name = config->port == SSH_DEFAULT_PORT
                       ? g_strdup_printf("%s@%s", config->user, config->alias)
                       : g_strdup_printf(bracketed ? "%s@[%s]:%d" : "%s@%s:%d", config->user,
                                         config->alias, config->port);
}

/* Sets the alias, and returns the destination's user and port and the options as KEY=VALUE. */
static char **parse_request(SshConfig *config, const char *destination, char **options,
                            GError **error)
{
    if (g_str_has_prefix(destination, "ssh://"))
        destination += strlen("ssh://");
    const char *at = strrchr(destination, '@');
    int port = 0;
    config->alias = io_split_address(at ? at + 1 : destination, &port);
    if (!config->alias || *config->alias == '-' || at == destination) {
        error_set(error, STATUS_USAGE, "--ssh takes [USER@]HOST[:PORT], not '%s'", destination);
        return NULL;
    }
    g_autoptr(GPtrArray) settings = g_ptr_array_new_with_free_func(g_free);
    if (at)
        g_ptr_array_add(settings,
                        g_strdup_printf("User=%.*s", (int)(at - destination), destination));
    if (port)
        g_ptr_array_add(settings, g_strdup_printf("Port=%d", port));
    for (; options && *options; options++) {
        if (!strpbrk(*options, "= ")) {
            error_set(error, STATUS_USAGE, "--ssh-option takes KEY=VALUE, not '%s'", *options);
            return NULL;
        }
        g_ptr_array_add(settings, g_strdup(*options));
    }
    g_ptr_array_add(settings, NULL);
    return (char **)g_ptr_array_steal(settings, NULL);
}

SshConfig *ssh_config_resolve(const char *destination, char **options, GError **error)
{
    g_autoptr(SshConfig) config = g_new0(SshConfig, 1);
    config->values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_auto(GStrv) settings = parse_request(config, destination, options, error);
    if (!settings)
        return NULL;
    g_autofree char *ssh = g_find_program_in_path("ssh");
    g_autofree char *account_home = other_home();
    if (ssh && !read_with_ssh(config, settings, account_home, error))
        return NULL;
    for (char **setting = settings; !ssh && *setting; setting++)
        add_setting(config, *setting);
    derive_fields(config);
    if (ssh && account_home)
        point_ssh_at_home(config);
    return g_steal_pointer(&config);
}

void ssh_config_free(SshConfig *config)
{
    g_free(config->name);
    g_free(config->alias);
    g_strfreev(config->identity_files);
    g_strfreev(config->user_known_hosts);
    g_strfreev(config->global_known_hosts);
    g_clear_pointer(&config->ssh_flags, g_ptr_array_unref);
    g_hash_table_unref(config->values);
    g_free(config);
}
