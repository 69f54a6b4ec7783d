/* The settings for one SSH destination: what `ssh -G` makes of the user's configuration and
 * options, or, where ssh is not installed, the options over OpenSSH's defaults. */
#pragma once

#include "host/base/error.h"

enum {
    SSH_DEFAULT_PORT = 22
};

typedef struct {
    char *name;  /* user@host[:port], with the host as typed */
    char *alias; /* the host as typed */
    const char *host;
    const char *user;
    int port;
    int connect_seconds;
    char **identity_files;
    char **user_known_hosts;
    char **global_known_hosts;
    GPtrArray *ssh_flags; /* make ssh arrive at these settings; NULL if it is not installed */
    GHashTable *values;
} SshConfig;

/* `destination` is [USER@]HOST[:PORT]; `options` are KEY=VALUE, and may be NULL. */
SshConfig *ssh_config_resolve(const char *destination, char **options, GError **error);
void ssh_config_free(SshConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SshConfig, ssh_config_free)

/* Keys are in lower case. NULL when the setting is absent or "none". */
const char *ssh_config_get(const SshConfig *config, const char *key);
bool ssh_config_is_on(const SshConfig *config, const char *key);

/* Expands ~ and the common % tokens, for g_free. */
char *ssh_config_expand_path(const SshConfig *config, const char *path);
