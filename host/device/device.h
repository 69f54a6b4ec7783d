/* A device with our agent running on it. */
#pragma once

#include "host/device/deploy.h"

typedef struct {
    Link *link;
    Session *session;
    const Console *console;
    Deployment deployment;
    bool wants_root;
    bool may_hold_settings;
    bool revival_failed;
} Device;

Device *device_open(const LinkTarget *target, bool root, const Console *console, GError **error);
/* Leaves the device exactly as it is: see Deployment. Root comes only from su or sudo. */
Device *device_open_to_inspect(const LinkTarget *target, bool root, const Console *console,
                               GError **error);
void device_free(Device *device);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Device, device_free)

static inline const AgentInfo *device_info(const Device *device)
{
    return session_info(device->session);
}

/* A second agent, with the same rights as the first. Free it before the device. */
Session *device_start_another_agent(Device *device, GError **error);

/* If the agent died but the link still works, starts another. True if there is one now. */
bool device_revive(Device *device);

/* Changes a setting until device_restore_settings, or until the agent ends. */
bool device_hold_setting(Device *device, const char *name, const char *value, GError **error);

/* Fails with STATUS_NOT_RESTORED. Without a link, the agent restores them by itself. */
bool device_restore_settings(Device *device, GError **error);
