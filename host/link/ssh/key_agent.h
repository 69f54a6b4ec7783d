/* Deadlines for ssh-agent, on which libssh2 would wait for ever. */
#pragma once

#include <libssh2.h>
#include <stdbool.h>

/* Whether something listens at `path`, and yet does not list its keys in time. */
bool key_agent_is_stuck(const char *path, int patience_seconds);

typedef struct {
    LIBSSH2_SESSION *session;
    int patience_seconds;
    bool timed_out;
    void *usual_receive;
} KeyAgentWatch;

/* Between these two, each answer of the agent to that session has a deadline. */
void key_agent_watch_begin(KeyAgentWatch *watch);
void key_agent_watch_end(const KeyAgentWatch *watch);
