/* What the known_hosts files say about one host. libssh2's own reader skips wildcards and treats a
 * revoked key as no entry at all, so the files are read here. */
#pragma once

#include "host/base/console.h"
#include "host/link/ssh/config.h"
#include "host/link/ssh/outcome.h"

typedef struct HostKeys HostKeys;

/* Borrows `config`. */
HostKeys *host_keys_load(const SshConfig *config);
void host_keys_free(HostKeys *keys);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HostKeys, host_keys_free)

bool host_keys_know_host(const HostKeys *keys);
bool host_keys_have_authority(const HostKeys *keys);

/* The host key algorithms to offer, those of known keys first; for g_free. */
char *host_keys_algorithms(const HostKeys *keys);

/* Judges the key that the host presented, in wire format. A new key that is accepted is recorded.
 */
SshOutcome host_keys_verify(const HostKeys *keys, GBytes *presented, const Console *console,
                            GError **error);
