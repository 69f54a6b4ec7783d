#include "host/fleet/summary.h"

#include <math.h>

#include "host/base/text.h"
#include "host/fleet/folder.h"
#include "host/report/json.h"
#include "host/report/junit.h"

typedef struct {
    const char *word;
    const char *fault;
    int gravity;
    JunitOutcome outcome;
} Meaning;

static const Meaning meanings[] = {
    [STATUS_OK] = {"ok", NULL, 0, JUNIT_PASSED},
    [STATUS_PARTIAL] = {"partial", "device", 1, JUNIT_ERROR},
    [STATUS_NO_DEVICE] = {"unreachable", "device", 2, JUNIT_ERROR},
    [STATUS_REFUSED] = {"refused", "device", 3, JUNIT_ERROR},
    [STATUS_FAILED] = {"failed", "host", 4, JUNIT_ERROR},
    [STATUS_USAGE] = {"bad options", "host", 5, JUNIT_ERROR},
    [STATUS_GATE] = {"gate failed", "build", 6, JUNIT_FAILURE},
    [STATUS_WORKLOAD] = {"workload failed", "build", 7, JUNIT_FAILURE},
    [STATUS_NOT_RESTORED] = {"not restored", "device", 8, JUNIT_ERROR},
};

static const Meaning *meaning_of(const json_t *row)
{
    return &meanings[result_status(row)];
}

static const char *name_of(const json_t *row)
{
    return json_string_value(json_object_get(row, "device"));
}

static double number_of(const json_t *row, const char *key)
{
    return json_number_value(json_object_get(row, key));
}

void summary_complete_row(json_t *result, const char *name, double seconds)
{
    static const char *const totals[] = {"samples", "lost", "pulled_bytes"};
    const Meaning *meaning = meaning_of(result);
    json_object_update_new(result, json_pack("{so ss ss? sf}", "device", report_json_text(name),
                                             "outcome", meaning->word, "fault", meaning->fault,
                                             "seconds", rint(seconds * 1000) / 1000));
    const json_t *runs = json_object_get(result, "runs");
    for (size_t i = 0; i < G_N_ELEMENTS(totals); i++) {
        json_int_t sum = 0;
        for (size_t run = 0; run < json_array_size(runs); run++)
            sum += json_integer_value(json_object_get(json_array_get(runs, run), totals[i]));
        json_object_set_new(result, totals[i], json_integer(sum));
    }
}

void summary_print(const json_t *rows, FILE *out)
{
    int width = (int)strlen("Device");
    for (size_t i = 0; i < json_array_size(rows); i++)
        width = MAX(width, (int)strlen(name_of(json_array_get(rows, i))));
    fprintf(out, "%-*s %5s %9s %7s %10s %8s  %s\n", width, "Device", "Runs", "Samples", "Lost",
            "Pulled MB", "Seconds", "Outcome");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        g_autofree char *name = text_printable(name_of(row));
        fprintf(out, "%-*s %5zu %9.0f %7.0f %10.1f %8.1f  %s\n", width, name,
                json_array_size(json_object_get(row, "runs")), number_of(row, "samples"),
                number_of(row, "lost"), number_of(row, "pulled_bytes") / 1e6,
                number_of(row, "seconds"), meaning_of(row)->word);
    }
}

static Status gravest_status(const json_t *rows)
{
    Status gravest = STATUS_OK;
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (meaning_of(json_array_get(rows, i))->gravity > meanings[gravest].gravity)
            gravest = result_status(json_array_get(rows, i));
    return gravest;
}

bool summary_write_files(const json_t *rows, const char *folder, GError **error)
{
    JunitSuite suite = {0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        junit_add(&suite, &(JunitCase){"record", name_of(row), meaning_of(row)->outcome,
                                       result_message(row), number_of(row, "seconds")});
    }
    g_autofree char *junit = junit_finish(&suite, "devprof record");
    json_auto_t *document = summary_to_json(rows);
    return folder_write_json(folder, FOLDER_SUMMARY, document, error) &&
           folder_write_text(folder, FOLDER_JUNIT, junit, error);
}

json_t *summary_to_json(const json_t *rows)
{
    const Status status = gravest_status(rows);
    return json_pack("{si ss? sO}", "status", (int)status, "fault", meanings[status].fault,
                     "devices", rows);
}

bool summary_check(const json_t *rows, GError **error)
{
    g_autoptr(GString) reasons = g_string_new(NULL);
    size_t failures = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (result_status(row) != STATUS_OK) {
            g_string_append_printf(reasons, "\n%s: %s", name_of(row), result_message(row));
            failures++;
        }
    }
    return !failures || FAIL(error, gravest_status(rows), "the job failed on %zu of %zu devices:%s",
                             failures, json_array_size(rows), reasons->str);
}
