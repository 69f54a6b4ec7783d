/* Events, from the names that users give them. */
#pragma once

#include "host/device/session.h"
#include "proto/coresight.h"

/* An event on one kind of core. */
typedef struct {
    uint32_t type;
    uint64_t config[3];
    CpuSet cpus;
} EventVariant;

typedef struct {
    char *name;
    struct perf_event_attr attr; /* all but the type and configs */
    GArray *variants;            /* EventVariant; at least one */
    bool joins_group;
    bool has_levels;                   /* the name says user or kernel */
    char *trace_system, *trace_format; /* of a tracepoint */
    CoresightProbe *trace;             /* of cs_etm, else NULL */
    char *trace_filters;
} Event;

Event *event_new(const char *name);
void event_free(Event *event);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Event, event_free)

/* An empty list of Event that owns them. */
GPtrArray *event_list_new(void);

/* Adds a variant for all CPUs, and returns it. */
EventVariant *event_add_variant(Event *event, uint32_t type, uint64_t config);

struct perf_event_attr event_attr(const Event *event, unsigned variant);

static inline const EventVariant *event_variant(const Event *event, unsigned index)
{
    return &g_array_index(event->variants, EventVariant, index);
}

/* The hardware, software and cache events that every kernel names alike. */
typedef struct {
    char *name;
    uint32_t type;
    uint64_t config;
} GenericEvent;

GArray *generic_events(void);
