#include "host/link/ssh/host_keys.h"

#include <errno.h>
#include <openssl/rand.h>
#include <stdio.h>

#define HASHED_PREFIX "|1|"

enum {
    SHA1_SIZE = 20,
    SHA256_SIZE = 32
};

static const char *const algorithms[] = {
    "ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521", "ssh-rsa",
    NULL};

typedef enum {
    ENTRY_KEY,
    ENTRY_OTHER_PORT, /* vouches for a key, but another key on this port is no conflict */
    ENTRY_REVOKED,
    ENTRY_AUTHORITY,
    ENTRY_IRRELEVANT,
} EntryKind;

typedef struct {
    EntryKind kind;
    char *type;
    GBytes *key;
    const char *file;
} Entry;

struct HostKeys {
    const SshConfig *config;
    char *name; /* as known_hosts spells it: host, or [host]:port */
    char *bare_name;
    GArray *entries;
};

static void entry_clear(void *data)
{
    Entry *entry = data;
    g_free(entry->type);
    g_bytes_unref(entry->key);
}

static char *hash_name(const char *name, const guchar *salt, size_t salt_size)
{
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA1, salt, salt_size);
    g_hmac_update(hmac, (const guchar *)name, -1);
    guchar digest[SHA1_SIZE];
    g_hmac_get_digest(hmac, digest, &(gsize){sizeof digest});
    g_autofree char *salt_text = g_base64_encode(salt, salt_size);
    g_autofree char *digest_text = g_base64_encode(digest, sizeof digest);
    return g_strconcat(HASHED_PREFIX, salt_text, "|", digest_text, NULL);
}

static bool hosts_match(const char *hosts, const char *name)
{
    if (g_str_has_prefix(hosts, HASHED_PREFIX)) {
        const char *start = hosts + strlen(HASHED_PREFIX);
        g_autofree char *salt_text = g_strndup(start, strcspn(start, "|"));
        size_t size = 0;
        g_autofree guchar *salt = g_base64_decode(salt_text, &size);
        g_autofree char *hashed = hash_name(name, salt, size);
        return g_str_equal(hashed, hosts);
    }
    g_autofree char *lower = g_ascii_strdown(hosts, -1);
    g_auto(GStrv) patterns = g_strsplit(lower, ",", -1);
    bool matched = false;
    for (char **pattern = patterns; *pattern; pattern++) {
        if (**pattern == '!' && g_pattern_match_simple(*pattern + 1, name))
            return false;
        matched = matched || g_pattern_match_simple(*pattern, name);
    }
    return matched;
}

static EntryKind classify(const HostKeys *keys, const char *marker, const char *hosts)
{
    const bool exact = hosts_match(hosts, keys->name);
    if (!exact && !hosts_match(hosts, keys->bare_name))
        return ENTRY_IRRELEVANT;
    if (!marker)
        return exact ? ENTRY_KEY : ENTRY_OTHER_PORT;
    if (g_str_equal(marker, "@revoked"))
        return ENTRY_REVOKED;
    return g_str_equal(marker, "@cert-authority") ? ENTRY_AUTHORITY : ENTRY_IRRELEVANT;
}

static void read_line(HostKeys *keys, const char *file, char *line)
{
    const char *blanks = " \t\r";
    char *rest = NULL;
    const char *first = strtok_r(line, blanks, &rest);
    if (!first || *first == '#')
        return;
    const char *marker = *first == '@' ? first : NULL;
    const char *hosts = marker ? strtok_r(NULL, blanks, &rest) : first;
    const char *type = strtok_r(NULL, blanks, &rest);
    const char *key_text = strtok_r(NULL, blanks, &rest);
    const EntryKind kind = hosts && key_text ? classify(keys, marker, hosts) : ENTRY_IRRELEVANT;
    if (kind == ENTRY_IRRELEVANT)
        return;
    size_t size = 0;
    guchar *key = g_base64_decode(key_text, &size);
    const Entry entry = {kind, g_strdup(type), g_bytes_new_take(key, size), file};
    g_array_append_val(keys->entries, entry);
}

static void read_files(HostKeys *keys, char **files)
{
    const char *byte_order_mark = "\xef\xbb\xbf";
    for (; *files; files++) {
        g_autofree char *text = NULL;
        if (!g_file_get_contents(*files, &text, NULL, NULL))
            continue;
        char *rest = text + (g_str_has_prefix(text, byte_order_mark) ? strlen(byte_order_mark) : 0);
        while (rest)
            read_line(keys, *files, strsep(&rest, "\n"));
    }
}

HostKeys *host_keys_load(const SshConfig *config)
{
    HostKeys *keys = g_new(HostKeys, 1);
    const char *alias = ssh_config_get(config, "hostkeyalias");
    keys->config = config;
    keys->bare_name = g_ascii_strdown(alias ? alias : config->host, -1);
    keys->name = alias || config->port == SSH_DEFAULT_PORT
                     ? g_strdup(keys->bare_name)
                     : g_strdup_printf("[%s]:%d", keys->bare_name, config->port);
    keys->entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_array_set_clear_func(keys->entries, entry_clear);
    read_files(keys, config->user_known_hosts);
    read_files(keys, config->global_known_hosts);
    return keys;
}

void host_keys_free(HostKeys *keys)
{
    g_free(keys->name);
    g_free(keys->bare_name);
    g_array_unref(keys->entries);
    g_free(keys);
}

/* A NULL type or key matches any. */
static const Entry *find(const HostKeys *keys, EntryKind kind, const char *type, GBytes *key)
{
    for (guint i = 0; i < keys->entries->len; i++) {
        const Entry *entry = &g_array_index(keys->entries, Entry, i);
        if (entry->kind == kind && (!type || g_str_equal(entry->type, type)) &&
            (!key || g_bytes_equal(entry->key, key)))
            return entry;
    }
    return NULL;
}

bool host_keys_know_host(const HostKeys *keys)
{
    return find(keys, ENTRY_KEY, NULL, NULL) != NULL;
}

bool host_keys_have_authority(const HostKeys *keys)
{
    return find(keys, ENTRY_AUTHORITY, NULL, NULL) != NULL;
}

char *host_keys_algorithms(const HostKeys *keys)
{
    const EntryKind kind = host_keys_know_host(keys) ? ENTRY_KEY : ENTRY_OTHER_PORT;
    g_autoptr(GString) known = g_string_new(NULL);
    g_autoptr(GString) others = g_string_new(NULL);
    for (const char *const *type = algorithms; *type; type++)
        g_string_append_printf(find(keys, kind, *type, NULL) ? known : others, ",%s", *type);
    g_string_append(known, others->str);
    return g_strdup(known->str + 1);
}

/* A key starts with its type, as a string with a 32-bit length. */
static const char *key_type(GBytes *key)
{
    size_t size = 0;
    const char *bytes = g_bytes_get_data(key, &size);
    for (const char *const *type = algorithms; *type; type++)
        if (size > sizeof(guint32) + strlen(*type) &&
            memcmp(bytes + sizeof(guint32), *type, strlen(*type)) == 0)
            return *type;
    return "unknown";
}

static char *fingerprint(GBytes *key)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, g_bytes_get_data(key, NULL), (gssize)g_bytes_get_size(key));
    guchar digest[SHA256_SIZE];
    g_checksum_get_digest(checksum, digest, &(gsize){sizeof digest});
    g_autofree char *text = g_base64_encode(digest, sizeof digest);
    return g_strdup_printf("SHA256:%.*s", (int)strcspn(text, "="), text);
}

static bool append_line(const char *path, const char *line)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    FILE *file = fopen(path, "a+e");
    if (!file)
        return false;
    const bool line_open = fseek(file, -1, SEEK_END) == 0 && fgetc(file) != '\n';
    fseek(file, 0, SEEK_END);
    fprintf(file, "%s%s\n", line_open ? "\n" : "", line);
    return fclose(file) == 0;
}

static void record(const HostKeys *keys, GBytes *key, const Console *console)
{
    const char *path = keys->config->user_known_hosts[0];
    if (!path || g_str_equal(path, "/dev/null"))
        return;
    guchar salt[SHA1_SIZE];
    const bool hashed =
        ssh_config_is_on(keys->config, "hashknownhosts") && RAND_bytes(salt, sizeof salt) == 1;
    g_autofree char *name =
        hashed ? hash_name(keys->name, salt, sizeof salt) : g_strdup(keys->name);
    g_autofree char *text = g_base64_encode(g_bytes_get_data(key, NULL), g_bytes_get_size(key));
    g_autofree char *line = g_strjoin(" ", name, key_type(key), text, NULL);
    if (append_line(path, line))
        console_notice(console, "added the host key of %s to %s", keys->name, path);
    else
        console_notice(console, "cannot add the host key to %s: %s", path, g_strerror(errno));
}

static bool accept_new(const HostKeys *keys, GBytes *key, const Console *console)
{
    const char *policy = ssh_config_get(keys->config, "stricthostkeychecking");
    if (!policy)
        return false;
    if (!ssh_config_is_on(keys->config, "stricthostkeychecking") ||
        g_str_equal(policy, "accept-new"))
        return true;
    if (!g_str_equal(policy, "ask") || ssh_config_is_on(keys->config, "batchmode"))
        return false;
    g_autofree char *print = fingerprint(key);
    g_autofree char *question =
        g_strdup_printf("%s is not a known host. Its %s key is %s.\nTrust it (yes/no)? ",
                        keys->name, key_type(key), print);
    g_autofree char *answer = console_ask(console, question, false);
    return answer && (g_ascii_strcasecmp(g_strstrip(answer), "yes") == 0 ||
                      g_ascii_strcasecmp(answer, "y") == 0 || g_str_equal(answer, print));
}

SshOutcome host_keys_verify(const HostKeys *keys, GBytes *presented, const Console *console,
                            GError **error)
{
    g_autofree char *print = fingerprint(presented);
    const Entry *revoked = find(keys, ENTRY_REVOKED, NULL, presented);
    if (revoked) {
        error_set(error, STATUS_NO_DEVICE, "the host key of %s (%s) is revoked in %s", keys->name,
                  print, revoked->file);
        return SSH_FAILED;
    }
    const Entry *known = find(keys, ENTRY_KEY, NULL, NULL);
    if (find(keys, known ? ENTRY_KEY : ENTRY_OTHER_PORT, NULL, presented))
        return SSH_DONE;
    /* The host may hold the RSA key that we know, yet refuse the signature that libssh2 asks for.
     */
    if (find(keys, ENTRY_KEY, "ssh-rsa", NULL) &&
        !find(keys, ENTRY_KEY, key_type(presented), NULL)) {
        error_set(error, STATUS_NO_DEVICE, "libssh2 cannot check the RSA host key of %s",
                  keys->name);
        return SSH_UNSUPPORTED;
    }
    if (known) {
        error_set(error, STATUS_NO_DEVICE,
                  "the host key of %s has changed, to %s; someone may be intercepting the "
                  "connection\nIf the device was reinstalled, run: ssh-keygen -f '%s' -R '%s'",
                  keys->name, print, known->file, keys->name);
        return SSH_FAILED;
    }
    if (!accept_new(keys, presented, console)) {
        error_set(error, STATUS_NO_DEVICE,
                  "the host key of %s (%s) is not known\nConfirm it on a terminal, or add "
                  "--ssh-option StrictHostKeyChecking=accept-new",
                  keys->name, print);
        return SSH_FAILED;
    }
    record(keys, presented, console);
    return SSH_DONE;
}
