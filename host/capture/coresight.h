/* The event cs_etm, which records CoreSight trace in place of samples. */
#pragma once

#include "host/capture/sampling.h"
#include "proto/coresight.h"

/* For g_free. */
CoresightProbe *coresight_from_wire(Cursor reply);

/* Asks the device. For g_free; NULL if the agent is lost. */
CoresightProbe *coresight_ask(Session *session, GError **error);

const char *coresight_state_name(const CoresightProbe *probe);

/* For g_free: "CoreSight: " and how it stands, with the remedy if it is not ready. */
char *coresight_describe(const CoresightProbe *probe);

/* `name` has no modifiers. */
bool coresight_is_named(const char *name);

/* Fails with STATUS_REFUSED unless the device is ready. */
bool coresight_resolve(Session *session, Event *event, const char *name, GError **error);

/* Completes a plan that may have such an event. Options for trace are refused without one. */
bool coresight_plan(Session *session, const Sampling *sampling, RunPlan *plan, GError **error);
