#include "host/report/json.h"

#include <math.h>

#include "host/report/quality.h"
#include "host/report/table.h"

json_t *report_json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string_nocheck(valid);
}

json_t *report_json_percent(double percent)
{
    return json_real(rint(percent * 100) / 100);
}

static json_int_t as_integer(uint64_t count)
{
    return (json_int_t)MIN(count, INT64_MAX);
}

static json_t *gaps_to_json(const Profile *profile)
{
    json_t *list = json_array();
    g_autoptr(GArray) gaps = quality_gaps(profile);
    for (guint i = 0; i < gaps->len; i++) {
        const QualityGap *gap = &g_array_index(gaps, QualityGap, i);
        g_autofree char *advice = g_strjoin("; ", gap->cause, gap->fix, NULL);
        json_array_append_new(list, json_pack("{ss so sI so so}", "in", gap->what, "dso",
                                              report_json_text(gap->binary->name), "samples",
                                              as_integer(gap->samples), "percent",
                                              report_json_percent(gap->percent), "advice",
                                              report_json_text(advice)));
    }
    return list;
}

/* NULL if there are none. */
static json_t *notes_to_json(const Profile *profile)
{
    json_t *list = profile->notes->len ? json_array() : NULL;
    for (guint i = 0; i < profile->notes->len; i++)
        json_array_append_new(list, report_json_text(profile->notes->pdata[i]));
    return list;
}

json_t *report_json_quality(const Profile *profile)
{
    const ProfileQuality *quality = &profile->quality;
    return json_pack(
        "{so so so sI sI sI sI sI sI sI so so*}", "symbolized_percent",
        report_json_percent(profile_named_percent(profile)), "complete_stacks_percent",
        quality->stacks ? report_json_percent(profile_complete_percent(profile)) : json_null(),
        "lost_percent", report_json_percent(profile_lost_percent(profile)), "lost_in_rings",
        as_integer(quality->lost_in_rings), "lost_on_link", as_integer(quality->lost_on_link),
        "lost_in_kernel", as_integer(quality->lost_in_kernel), "shortened_stacks",
        as_integer(quality->shortened_stacks), "lost_process_records",
        as_integer(quality->lost_process_records), "damaged_records",
        as_integer(quality->damaged_records), "unknown_records",
        as_integer(quality->unknown_records), "gaps", gaps_to_json(profile), "notes",
        notes_to_json(profile));
}

static json_t *row_to_json(const Table *table, const Row *row)
{
    const SortOrder *order = &table->options->sort;
    json_t *object = json_object();
    for (unsigned i = 0; i < order->count; i++) {
        const Cell cell = table_cell(table, row, order->keys[i]);
        json_object_set_new_nocheck(object, sort_key_name(order->keys[i]),
                                    cell.text ? report_json_text(cell.text)
                                              : json_integer(cell.number));
    }
    if (table->places.at[row->place].is_inlined)
        json_object_set_new_nocheck(object, "inlined", json_true());
    json_object_set_new_nocheck(object, "samples", json_integer(as_integer(row->samples)));
    json_object_set_new_nocheck(object, "period", json_integer(as_integer(row->self)));
    json_object_set_new_nocheck(object, "self_percent",
                                report_json_percent(percent_of(row->self, table->whole)));
    if (table->options->children)
        json_object_set_new_nocheck(object, "children_percent",
                                    report_json_percent(percent_of(row->children, table->whole)));
    return object;
}

static json_t *event_to_json(const Profile *profile, uint32_t index, const ReportOptions *options)
{
    const ProfileEvent *event = &profile->events.at[index];
    g_autoptr(Table) table = table_new(profile, index, options);
    json_t *rows = json_array();
    for (guint i = 0; i < table->shown->len; i++)
        json_array_append_new(rows, row_to_json(table, table->shown->pdata[i]));
    return json_pack("{so sI sI ss so}", "name", report_json_text(event->name), "samples",
                     as_integer(event->samples), "period", as_integer(event->weight), "unit",
                     event->unit == UNIT_COUNT ? "count" : "ns", "rows", rows);
}

bool report_json(const Profile *profile, const ReportOptions *options, FILE *out, GError **error)
{
    (void)error;
    json_t *events = json_array();
    uint64_t samples = 0;
    for (uint32_t i = 0; i < profile->events.count; i++) {
        samples += profile->events.at[i].samples;
        if (profile->events.at[i].samples)
            json_array_append_new(events, event_to_json(profile, i, options));
    }
    json_t *header = options->show_header ? json_array() : NULL;
    for (guint i = 0; header && i < profile->facts->len; i++)
        json_array_append_new(header, report_json_text(profile->facts->pdata[i]));
    json_t *root =
        json_pack("{sI sI sb so* so so}", "samples", as_integer(samples), "lost",
                  as_integer(profile_lost_samples(profile)), "partial", profile->quality.partial,
                  "header", header, "quality", report_json_quality(profile), "events", events);
    json_dumpf(root, out, REPORT_JSON_FLAGS);
    fputc('\n', out);
    json_decref(root);
    return true;
}
