/* Starting the agent on a device, and uploading it first if the device lacks this exact build. */
#pragma once

#include "host/device/session.h"

typedef struct {
    GPtrArray *places; /* the folders that could hold an agent */
    uint64_t uploaded_bytes;
    bool inspects; /* the agent restores no setting, and goes again if it had to be uploaded */
} Deployment;

/* The agent's arguments. */
static inline const char *deployment_mode(const Deployment *deployment)
{
    return deployment->inspects ? "serve inspect" : "serve";
}

/* Adds to `deployment`, whose list must exist. */
Session *deploy_agent(Link *link, Deployment *deployment, const Console *console, GError **error);
