/* What each kind of link implements. Its own struct starts with a Link. */
#pragma once

#include "host/link/link.h"

typedef struct {
    Channel *(*run)(Link *link, const char *command, GError **error);
    bool (*upload)(Link *link, const char *path, GBytes *content, GError **error);
    bool (*restart_as_root)(Link *link, GError **error); /* NULL but for ADB */
    void (*clear)(Link *link);
} LinkOps;

struct Link {
    const LinkOps *ops;
    LinkKind kind;
    char *name;
};

/* An upload for links that have only a shell. */
bool link_upload_with_cat(Link *link, const char *path, GBytes *content, GError **error);

/* Enough for `content` over a very slow line. */
int link_upload_timeout_seconds(GBytes *content);
