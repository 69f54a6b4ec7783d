/* Where a store may lie. Its owner runs the program in it, so nobody else may swap that. */
#pragma once

#include "agent/failure.h"
#include "agent/system.h"

/* `path` is "" for this user's usual one. Links in the folders above it are resolved. */
Path place_resolve(const char *path);

/* A minimal board may lack even /var/lib. */
void place_make_parent(const Path *store);

/* The store need not exist yet. */
bool place_check_private(const Path *store, Failure *failure);

/* Whether the store will still be there, and still be ours, when init runs its program. */
bool place_check_lasting(const Path *store, Failure *failure);
