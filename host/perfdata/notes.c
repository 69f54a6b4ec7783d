#include "host/perfdata/notes.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

void notes_free(Notes *notes)
{
    g_free(notes->recording_id);
    g_free(notes->device);
    g_free(notes->machine);
    g_free(notes->boot_id);
    g_free(notes->kernel_id);
    g_free(notes->kernel_problem);
    g_strfreev(notes->event_names);
    g_strfreev(notes->facts);
    g_free(notes);
}

static json_t *text_to_json(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : NULL;
}

static json_t *list_to_json(char *const *list)
{
    json_t *array = json_array();
    for (; list && *list; list++)
        json_array_append_new(array, text_to_json(*list));
    return array;
}

char *notes_to_json(const Notes *notes)
{
    g_autoptr(json_t) root = json_pack(
        "{si so so so so so* so* so so sI si sI sI sb}", "format", NOTES_FORMAT_VERSION,
        "recording_id", text_to_json(notes->recording_id), "device", text_to_json(notes->device),
        "machine", text_to_json(notes->machine), "boot_id", text_to_json(notes->boot_id),
        "kernel_id", text_to_json(notes->kernel_id), "kernel_problem",
        text_to_json(notes->kernel_problem), "event_names", list_to_json(notes->event_names),
        "facts", list_to_json(notes->facts), "pointer_mask", (json_int_t)notes->pointer_mask,
        "off_cpu_event", notes->off_cpu_event, "shortened_stacks",
        (json_int_t)notes->shortened_stacks, "lost_process_records",
        (json_int_t)notes->lost_process_records, "partial", notes->partial);
    return json_dumps(root, JSON_COMPACT);
}

static char *text_field(const json_t *root, const char *key, const char *fallback)
{
    const char *text = json_string_value(json_object_get(root, key));
    return g_strdup(text ? text : fallback);
}

static char **list_field(const json_t *root, const char *key)
{
    const json_t *array = json_object_get(root, key);
    char **list = g_new0(char *, json_array_size(array) + 1);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        list[i] = g_strdup(text ? text : "");
    }
    return list;
}

static json_int_t number_field(const json_t *root, const char *key, json_int_t fallback)
{
    const json_t *number = json_object_get(root, key);
    return json_is_integer(number) ? json_integer_value(number) : fallback;
}

Notes *notes_from_json(const void *json, size_t size, GError **error)
{
    g_autoptr(json_t) root = json_loadb(json, size, 0, NULL);
    const json_int_t format = number_field(root, "format", 0);
    if (format < 1) {
        error_set(error, STATUS_FAILED, "its devprof notes are damaged; copy or record it again");
        return NULL;
    }
    if (format > NOTES_FORMAT_VERSION) {
        error_set(error, STATUS_FAILED,
                  "it has recording format %lld, and this devprof reads up to %d; upgrade devprof",
                  format, NOTES_FORMAT_VERSION);
        return NULL;
    }
    const Notes notes = {
        .recording_id = text_field(root, "recording_id", ""),
        .device = text_field(root, "device", ""),
        .machine = text_field(root, "machine", ""),
        .boot_id = text_field(root, "boot_id", ""),
        .kernel_id = text_field(root, "kernel_id", NULL),
        .kernel_problem = text_field(root, "kernel_problem", NULL),
        .event_names = list_field(root, "event_names"),
        .facts = list_field(root, "facts"),
        .pointer_mask = (uint64_t)number_field(root, "pointer_mask", 0),
        .off_cpu_event = (int)number_field(root, "off_cpu_event", -1),
        .shortened_stacks = (uint64_t)number_field(root, "shortened_stacks", 0),
        .lost_process_records = (uint64_t)number_field(root, "lost_process_records", 0),
        .partial = json_is_true(json_object_get(root, "partial")),
    };
    return g_memdup2(&notes, sizeof notes);
}
