#include "host/link/ssh/ssh.h"

#include <unistd.h>

#include "host/link/backend.h"
#include "host/link/io.h"
#include "host/link/ssh/host_keys.h"
#include "host/link/ssh/login.h"
#include "host/link/ssh/streams.h"
#include "host/link/ssh/system.h"

enum {
    MS_PER_SECOND = 1000
};

typedef struct {
    Link link;
    SshConnection connection;
    Pump *pump;
} SshLink;

static Channel *ssh_run(Link *base, const char *command, GError **error)
{
    g_autofree char *wrapped = ssh_wrap_command(command);
    return pump_request(((SshLink *)base)->pump, wrapped, error);
}

static void ssh_clear(Link *base)
{
    SshLink *link = (SshLink *)base;
    pump_stop(link->pump);
    if (link->connection.session)
        libssh2_session_free(link->connection.session);
    if (link->connection.socket >= 0)
        close(link->connection.socket);
}

static LIBSSH2_SESSION *session_new(void)
{
    /* libssh2_init is not thread-safe, and several links may open at once. */
    static gsize initialized;
    if (g_once_init_enter(&initialized)) {
        libssh2_init(0);
        g_once_init_leave(&initialized, 1);
    }
    return libssh2_session_init();
}

static bool is_supported(LIBSSH2_SESSION *session, int method, const char *name)
{
    const char **supported = NULL;
    const int count = libssh2_session_supported_algs(session, method, &supported);
    bool found = false;
    for (int i = 0; i < count; i++)
        found = found || g_str_equal(supported[i], name);
    libssh2_free(session, (void *)supported);
    return found;
}

/* Offers the algorithms that are allowed, with `favourite` first if it is one of them. libssh2 1.10
 * would drop those that it lacks itself, but with an overlapping memcpy. */
static bool offer(LIBSSH2_SESSION *session, int method, const char *allowed, const char *favourite)
{
    g_auto(GStrv) names = g_strsplit(allowed ? allowed : "", ",", -1);
    g_autoptr(GPtrArray) usable = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (char **name = names; *name; name++)
        if (is_supported(session, method, *name))
            g_ptr_array_insert(usable, g_strcmp0(*name, favourite) == 0 ? 0 : -1, *name);
    g_autofree char *list = g_strjoinv(",", (char **)usable->pdata);
    return libssh2_session_method_pref(session, method, list) == 0;
}

/* The favourites cost a board's CPU the least, and it is what limits the speed. SHA-1's collisions
 * do not weaken it as an HMAC. */
static bool offer_algorithms(LIBSSH2_SESSION *session, const SshConfig *config,
                             const HostKeys *keys)
{
    g_autofree char *host_key_types = host_keys_algorithms(keys);
    const char *ciphers = ssh_config_get(config, "ciphers");
    const char *macs = ssh_config_get(config, "macs");
    return offer(session, LIBSSH2_METHOD_HOSTKEY, host_key_types, NULL) &&
           offer(session, LIBSSH2_METHOD_KEX, ssh_config_get(config, "kexalgorithms"),
                 "curve25519-sha256") &&
           offer(session, LIBSSH2_METHOD_CRYPT_CS, ciphers, "aes128-ctr") &&
           offer(session, LIBSSH2_METHOD_CRYPT_SC, ciphers, "aes128-ctr") &&
           offer(session, LIBSSH2_METHOD_MAC_CS, macs, "hmac-sha1") &&
           offer(session, LIBSSH2_METHOD_MAC_SC, macs, "hmac-sha1");
}

static SshOutcome shake_hands(const SshConnection *connection, const SshConfig *config,
                              const HostKeys *keys, GError **error)
{
    LIBSSH2_SESSION *session = connection->session;
    libssh2_session_set_timeout(session, (long)config->connect_seconds * MS_PER_SECOND);
    const int64_t deadline = deadline_in_seconds(config->connect_seconds);
    if (offer_algorithms(session, config, keys) &&
        libssh2_session_handshake(session, connection->socket) == 0)
        return SSH_DONE;
    if (libssh2_session_last_errno(session) == LIBSSH2_ERROR_TIMEOUT ||
        deadline_remaining_ms(deadline) == 0) {
        error_set(error, STATUS_NO_DEVICE, "no SSH server answered at %s port %d within %d s",
                  config->host, config->port, config->connect_seconds);
        return SSH_FAILED;
    }
    char *message = NULL;
    libssh2_session_last_error(session, &message, NULL, 0);
    error_set(error, STATUS_NO_DEVICE, "the SSH handshake with %s failed: %s", config->name,
              message);
    return SSH_UNSUPPORTED;
}

static SshOutcome establish(SshConnection *connection, const SshConfig *config,
                            const HostKeys *keys, const Console *console, GError **error)
{
    connection->socket = io_connect_tcp(config->host, config->port,
                                        deadline_in_seconds(config->connect_seconds), error);
    if (connection->socket < 0)
        return SSH_FAILED;
    connection->session = session_new();
    SshOutcome outcome = shake_hands(connection, config, keys, error);
    if (outcome != SSH_DONE)
        return outcome;
    size_t size = 0;
    const char *key = libssh2_session_hostkey(connection->session, &size, NULL);
    g_autoptr(GBytes) presented = g_bytes_new(key, size);
    outcome = host_keys_verify(keys, presented, console, error);
    return outcome == SSH_DONE ? ssh_login(connection->session, config, console, error) : outcome;
}

static const char *setting_beyond_libssh2(const SshConfig *config, const HostKeys *keys)
{
    static const char *const settings[] = {
        "proxyjump",   "proxycommand",  "knownhostscommand", "revokedhostkeys", "verifyhostkeydns",
        "bindaddress", "bindinterface", "certificatefile",   "pkcs11provider",  "compression"};
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        if (ssh_config_is_on(config, settings[i]))
            return settings[i];
    if (ssh_system_has_master(config))
        return "controlpath";
    return host_keys_have_authority(keys) ? "@cert-authority" : NULL;
}

static SshOutcome open_with_libssh2(const SshConfig *config, const HostKeys *keys,
                                    const Console *console, Link **opened, GError **error)
{
    const char *setting = setting_beyond_libssh2(config, keys);
    if (setting) {
        error_set(error, STATUS_NO_DEVICE, "libssh2 cannot serve the setting %s", setting);
        return SSH_UNSUPPORTED;
    }
    static const LinkOps ops = {ssh_run, link_upload_with_cat, NULL, ssh_clear};
    SshLink *link = g_new0(SshLink, 1);
    link->link = (Link){&ops, LINK_SSH, g_strdup(config->name)};
    SshOutcome outcome = establish(&link->connection, config, keys, console, error);
    if (outcome == SSH_DONE) {
        link->pump = pump_start(ssh_streams_loop, &link->connection, error);
        outcome = link->pump ? SSH_DONE : SSH_FAILED;
    }
    if (outcome == SSH_DONE)
        *opened = &link->link;
    else
        link_free(&link->link);
    return outcome;
}

Link *ssh_link_open(const char *destination, char **options, const Console *console, GError **error)
{
    g_autoptr(SshConfig) config = ssh_config_resolve(destination, options, error);
    if (!config)
        return NULL;
    g_autoptr(HostKeys) keys = host_keys_load(config);
    g_autoptr(GError) failure = NULL;
    Link *link = NULL;
    const SshOutcome outcome = open_with_libssh2(config, keys, console, &link, &failure);
    if (outcome == SSH_FAILED) {
        g_propagate_error(error, g_steal_pointer(&failure));
    } else if (outcome == SSH_UNSUPPORTED && !config->ssh_flags) {
        error_set(error, STATUS_NO_DEVICE, "%s\nWith OpenSSH's ssh installed, more set-ups work",
                  failure->message);
    } else if (outcome == SSH_UNSUPPORTED) {
        /* The user may just have accepted the host's key. */
        g_autoptr(HostKeys) current = host_keys_load(config);
        link = ssh_system_open(config, host_keys_know_host(current), error);
    }
    return link;
}
