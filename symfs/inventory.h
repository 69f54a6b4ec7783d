/* What the cache holds, for listing, checking and trimming it while jobs use it. */
#pragma once

#include "symfs/usage.h"

/* What is kept or dropped as one: a binary, one boot's kernel files, or one recording's JIT files.
 */
typedef struct {
    char *name; /* below the store, such as "binaries/1f2e" */
    uint64_t size;
    time_t used_at;
    GPtrArray *files; /* its paths in the store */
    GPtrArray *links; /* its paths in the devices' views */
    bool is_dropped;
} CacheItem;

typedef struct {
    char *store;
    char *views;
    GPtrArray *items; /* CacheItem, the least recently used first */
    GPtrArray *notes; /* UsageNote */
    uint64_t size;    /* of the items that are not dropped */
    bool is_dry_run;  /* dropping leaves the files alone */
} Inventory;

/* A cache that does not exist is empty. */
Inventory *inventory_take(GError **error);
void inventory_free(Inventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inventory, inventory_free)

/* Drops each item that is not what it was stored as. */
bool inventory_drop_damaged(Inventory *inventory, GError **error);

/* Drops the least recently used items, down to `max_size` or to what running jobs need. Also clears
 * away what dead jobs left, and the notes of recordings that are gone. */
bool inventory_trim(Inventory *inventory, uint64_t max_size, GError **error);

/* The UsageNote of each recording that needs a dropped item. */
GPtrArray *inventory_bereft_recordings(const Inventory *inventory);
