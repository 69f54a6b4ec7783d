/* How a step of logging in with libssh2 went. Both failures set an error. */
#pragma once

typedef enum {
    SSH_DONE,
    SSH_FAILED,      /* final */
    SSH_UNSUPPORTED, /* the system's ssh may do better */
} SshOutcome;
