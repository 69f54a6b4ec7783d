/* The devices of a farm job. */
#pragma once

#include "host/link/link.h"

enum {
    ROSTER_MAX_MEMBERS = 4096
};

typedef struct {
    const char *name;       /* unique, and fit for a folder's */
    LinkTarget target;      /* one of its four ways is set */
    const char *adb_server; /* as ADB_SERVER_SOCKET; NULL to leave that */
    bool root;
} Member;

typedef struct {
    GArray *members; /* Member */
    GHashTable *names;
    GStringChunk *strings;
} Roster;

Roster *roster_new(void);
void roster_free(Roster *roster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Roster, roster_free)

/* Copies `member`, and names it after its target unless it has a name. A serial or an SSH host that
 * is already there is not added again. */
bool roster_add(Roster *roster, Member member, GError **error);

/* Adds each attached ADB device, ready or not, with the rest as in `model`. */
bool roster_add_attached(Roster *roster, Member model, GError **error);

static inline const Member *roster_at(const Roster *roster, guint index)
{
    return &g_array_index(roster->members, Member, index);
}
