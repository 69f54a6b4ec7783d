#include "host/capture/event.h"

#include "host/perfdata/event_name.h"

Event *event_new(const char *name)
{
    Event *event = g_new0(Event, 1);
    event->name = g_strdup(name);
    event->variants = g_array_new(FALSE, TRUE, sizeof(EventVariant));
    return event;
}

void event_free(Event *event)
{
    g_free(event->name);
    g_array_unref(event->variants);
    g_free(event->trace_system);
    g_free(event->trace_format);
    g_free(event->trace);
    g_free(event->trace_filters);
    g_free(event);
}

GPtrArray *event_list_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)event_free);
}

EventVariant *event_add_variant(Event *event, uint32_t type, uint64_t config)
{
    EventVariant variant = {.type = type, .config = {config}};
    memset(&variant.cpus, UINT8_MAX, sizeof variant.cpus);
    g_array_append_val(event->variants, variant);
    return &g_array_index(event->variants, EventVariant, event->variants->len - 1);
}

struct perf_event_attr event_attr(const Event *event, unsigned variant)
{
    const EventVariant *chosen = event_variant(event, variant);
    struct perf_event_attr attr = event->attr;
    attr.type = chosen->type;
    attr.config = chosen->config[0];
    attr.config1 = chosen->config[1];
    attr.config2 = chosen->config[2];
    return attr;
}

static void generic_event_clear(void *event)
{
    g_free(((GenericEvent *)event)->name);
}

static void add_generic(GArray *events, uint32_t type, uint64_t config)
{
    GString *name = g_string_new(NULL);
    event_name_append_generic(name, type, config);
    const GenericEvent event = {g_string_free(name, FALSE), type, config};
    g_array_append_val(events, event);
}

GArray *generic_events(void)
{
    GArray *events = g_array_new(FALSE, FALSE, sizeof(GenericEvent));
    g_array_set_clear_func(events, generic_event_clear);
    for (uint64_t config = 0; config <= PERF_COUNT_HW_REF_CPU_CYCLES; config++)
        add_generic(events, PERF_TYPE_HARDWARE, config);
    for (uint64_t config = 0; config <= PERF_COUNT_SW_DUMMY; config++)
        add_generic(events, PERF_TYPE_SOFTWARE, config);
    for (uint64_t cache = 0; cache <= PERF_COUNT_HW_CACHE_NODE; cache++)
        for (uint64_t operation = 0; operation <= PERF_COUNT_HW_CACHE_OP_PREFETCH; operation++)
            for (uint64_t result = 0; result <= PERF_COUNT_HW_CACHE_RESULT_MISS; result++)
                add_generic(events, PERF_TYPE_HW_CACHE, cache | operation << 8 | result << 16);
    return events;
}
