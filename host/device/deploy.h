/* Starting the agent on a device, and uploading it first if the device lacks this exact build. */
#pragma once

#include "host/device/session.h"

typedef struct {
    GPtrArray *places; /* the folders that could hold an agent */
    uint64_t uploaded_bytes;
} Deployment;

/* Adds to `deployment`, whose list must exist. */
Session *deploy_agent(Link *link, Deployment *deployment, const Console *console, GError **error);
