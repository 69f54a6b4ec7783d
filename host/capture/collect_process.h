/* From a device's stored traces to a folder of recordings and profiles, and from that to a bundle.
 */
#pragma once

#include <jansson.h>

#include "host/capture/collect.h"

#define COLLECT_CONFIG_FILE "config.json"

typedef struct {
    uint64_t recordings, samples;
} CollectHarvest;

/* A trace leaves the device only once its recording, symbols and profile are on this machine's
 * disk. One that cannot be processed stays there, and makes this fail with STATUS_PARTIAL after the
 * others. */
bool collect_process(const Collection *collection, const char *folder, CollectHarvest *harvest,
                     GError **error);

json_t *collect_config_json(const CollectConfig *config);

/* Packs what collect_process left in `folder` into a zip file. */
bool collect_bundle(const char *folder, const char *id, const char *path, GError **error);
