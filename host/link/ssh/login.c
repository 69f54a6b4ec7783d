#include "host/link/ssh/login.h"

#include <stdlib.h>

#include "host/link/ssh/key_agent.h"

/* An OpenSSH private key whose cipher is "none" starts with this. */
#define PLAIN_OPENSSH_KEY "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU"

enum {
    PROMPT_ATTEMPTS = 3,
    SIGNING_PATIENCE = 4, /* times ConnectTimeout: an agent may ask its user first */
    PROMPT_TIMEOUT_MS = 300 * 1000
};

typedef struct {
    LIBSSH2_SESSION *session;
    const SshConfig *config;
    const Console *console; /* NULL in batch mode */
    bool ssh_may_do_better; /* a key failed that may be beyond libssh2, such as RSA */
    bool agent_is_stuck;
    unsigned answers;
    bool unanswered;
} Login;

static void secret_free(char *secret)
{
    if (secret)
        explicit_bzero(secret, strlen(secret));
    g_free(secret);
}

typedef char Secret;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Secret, secret_free)

static char *read_beside(const char *path, const char *suffix)
{
    g_autofree char *full = g_strconcat(path, suffix, NULL);
    char *text = NULL;
    g_file_get_contents(full, &text, NULL, NULL);
    return text;
}

static bool is_plainly_supported(const char *public_text)
{
    return public_text && (g_str_has_prefix(public_text, "ssh-ed25519 ") ||
                           g_str_has_prefix(public_text, "ecdsa-sha2-"));
}

static bool is_configured_identity(const Login *login, const struct libssh2_agent_publickey *key)
{
    g_autofree char *encoded = g_base64_encode(key->blob, key->blob_len);
    for (char **file = login->config->identity_files; *file; file++) {
        g_autofree char *text = read_beside(*file, g_str_has_suffix(*file, ".pub") ? "" : ".pub");
        if (text && strstr(text, encoded))
            return true;
    }
    return false;
}

/* Servers allow few attempts, so the keys that the configuration names go first. */
static bool try_agent_keys(Login *login, LIBSSH2_AGENT *agent, bool configured)
{
    struct libssh2_agent_publickey *key = NULL;
    while (libssh2_agent_get_identity(agent, &key, key) == 0) {
        if (is_configured_identity(login, key) != configured)
            continue;
        if (libssh2_agent_userauth(agent, login->config->user, key) == 0)
            return true;
        login->ssh_may_do_better = true;
    }
    return false;
}

static char *agent_path(const SshConfig *config)
{
    const char *path = g_hash_table_lookup(config->values, "identityagent");
    if (!path || g_str_equal(path, "SSH_AUTH_SOCK"))
        return g_strdup(g_getenv("SSH_AUTH_SOCK"));
    if (*path == '$')
        return g_strdup(g_getenv(path + 1));
    return g_str_equal(path, "none") ? NULL : ssh_config_expand_path(config, path);
}

static bool try_agent(Login *login)
{
    g_autofree char *path = agent_path(login->config);
    const int seconds = login->config->connect_seconds;
    login->agent_is_stuck = path && key_agent_is_stuck(path, seconds);
    LIBSSH2_AGENT *agent =
        path && !login->agent_is_stuck ? libssh2_agent_init(login->session) : NULL;
    if (!agent)
        return false;
    KeyAgentWatch watch = {.session = login->session,
                           .patience_seconds = SIGNING_PATIENCE * seconds};
    key_agent_watch_begin(&watch);
    libssh2_agent_set_identity_path(agent, path);
    const bool accepted = libssh2_agent_connect(agent) == 0 &&
                          libssh2_agent_list_identities(agent) == 0 &&
                          (try_agent_keys(login, agent, true) ||
                           (!ssh_config_is_on(login->config, "identitiesonly") &&
                            try_agent_keys(login, agent, false)));
    key_agent_watch_end(&watch);
    login->agent_is_stuck = watch.timed_out;
    libssh2_agent_free(agent);
    return accepted;
}

static bool is_encrypted(const char *private_text)
{
    return strstr(private_text, "OPENSSH PRIVATE KEY") ? !strstr(private_text, PLAIN_OPENSSH_KEY)
                                                       : strstr(private_text, "ENCRYPTED") != NULL;
}

/* Given the public half, libssh2 asks the server before it opens the private one, so a passphrase
 * is asked only for a key that will do. */
static bool try_key_file(Login *login, const char *path)
{
    g_autoptr(Secret) private_text = read_beside(path, "");
    if (!private_text)
        return false;
    g_autofree char *public_text = read_beside(path, ".pub");
    g_autofree char *public_path = public_text ? g_strconcat(path, ".pub", NULL) : NULL;
    g_autofree char *question = g_strdup_printf("Passphrase for %s: ", path);
    const char *user = login->config->user;
    int result = libssh2_userauth_publickey_fromfile(login->session, user, public_path, path, "");
    for (int attempt = 0;
         attempt < PROMPT_ATTEMPTS && is_encrypted(private_text) &&
         (result == LIBSSH2_ERROR_FILE || result == LIBSSH2_ERROR_PUBLICKEY_UNVERIFIED);
         attempt++) {
        g_autoptr(Secret) passphrase = console_ask(login->console, question, true);
        if (!passphrase || !*passphrase)
            break;
        login->answers++;
        result = libssh2_userauth_publickey_fromfile(login->session, user, public_path, path,
                                                     passphrase);
    }
    g_autofree char *certificate = read_beside(path, "-cert.pub");
    if (certificate || !is_plainly_supported(public_text))
        login->ssh_may_do_better = true;
    return result == 0;
}

static bool try_keys(Login *login)
{
    if (try_agent(login))
        return true;
    for (char **file = login->config->identity_files; *file; file++)
        if (try_key_file(login, *file))
            return true;
    return false;
}

static char *ask_secret(Login *login, const char *prompt, bool secret)
{
    g_autofree char *question = g_strdup_printf("(%s) %s", login->config->name, prompt);
    char *answer = console_ask(login->console, question, secret);
    login->answers += answer != NULL;
    login->unanswered = !answer;
    return answer;
}

static bool try_password(Login *login)
{
    g_autoptr(Secret) password = ask_secret(login, "Password: ", true);
    return password &&
           libssh2_userauth_password(login->session, login->config->user, password) == 0;
}

static LIBSSH2_USERAUTH_KBDINT_RESPONSE_FUNC(answer_challenge)
{
    Login *login = *abstract;
    (void)name;
    (void)name_len;
    if (instruction_len > 0)
        console_notice(login->console, "%.*s", instruction_len, instruction);
    for (int i = 0; i < num_prompts; i++) {
        g_autofree char *prompt = g_strndup((const char *)prompts[i].text, prompts[i].length);
        g_autoptr(Secret) answer = ask_secret(login, prompt, !prompts[i].echo);
        responses[i].text = strdup(answer ? answer : ""); /* libssh2 frees it */
        responses[i].length = answer ? (unsigned)strlen(answer) : 0;
    }
}

static bool try_challenge(Login *login)
{
    *libssh2_session_abstract(login->session) = login;
    const int result = libssh2_userauth_keyboard_interactive(login->session, login->config->user,
                                                             answer_challenge);
    *libssh2_session_abstract(login->session) = NULL;
    return result == 0;
}

static bool try_repeatedly(Login *login, bool (*method)(Login *))
{
    for (int attempt = 0; attempt < PROMPT_ATTEMPTS && !login->unanswered; attempt++)
        if (method(login))
            return true;
    return false;
}

static bool try_prompts(Login *login, const char *methods)
{
    /* libssh2 counts the time spent typing. */
    libssh2_session_set_timeout(login->session, PROMPT_TIMEOUT_MS);
    if (strstr(methods, "password") && ssh_config_is_on(login->config, "passwordauthentication"))
        return try_repeatedly(login, try_password);
    return strstr(methods, "keyboard-interactive") &&
           ssh_config_is_on(login->config, "kbdinteractiveauthentication") &&
           try_repeatedly(login, try_challenge);
}

SshOutcome ssh_login(LIBSSH2_SESSION *session, const SshConfig *config, const Console *console,
                     GError **error)
{
    Login login = {.session = session,
                   .config = config,
                   .console = ssh_config_is_on(config, "batchmode") ? NULL : console};
    const char *offered =
        libssh2_userauth_list(session, config->user, (unsigned)strlen(config->user));
    if (libssh2_userauth_authenticated(session))
        return SSH_DONE;
    g_autofree char *methods = g_strdup(offered ? offered : "");
    if (strstr(methods, "publickey") && ssh_config_is_on(config, "pubkeyauthentication") &&
        try_keys(&login))
        return SSH_DONE;
    /* Nobody should be asked for a password while a key of theirs would do. */
    const bool leave_to_ssh = login.ssh_may_do_better && config->ssh_flags && !login.agent_is_stuck;
    if (!leave_to_ssh && login.console && try_prompts(&login, methods))
        return SSH_DONE;
    if (login.agent_is_stuck) {
        error_set(error, STATUS_NO_DEVICE,
                  "cannot log in to %s: ssh-agent does not answer; restart it, or name a key with "
                  "--ssh-option IdentityFile=PATH",
                  config->name);
        return SSH_FAILED;
    }
    error_set(error, STATUS_NO_DEVICE,
              "%s refused the login (it takes: %s); install your key with ssh-copy-id, or name "
              "one with --ssh-option IdentityFile=PATH",
              config->name, methods);
    return leave_to_ssh || login.answers == 0 ? SSH_UNSUPPORTED : SSH_FAILED;
}
