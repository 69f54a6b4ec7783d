#include "host/fleet/result.h"

#include "host/fleet/folder.h"
#include "host/report/json.h"

json_t *result_new(const GError *failure, json_t *runs)
{
    return json_pack("{si so so}", "status", failure ? (int)error_status(failure) : STATUS_OK,
                     "message", report_json_text(failure ? failure->message : ""), "runs",
                     runs ? json_incref(runs) : json_array());
}

Status result_status(const json_t *result)
{
    const json_int_t status = json_integer_value(json_object_get(result, "status"));
    return status >= STATUS_OK && status <= STATUS_NOT_RESTORED ? (Status)status : STATUS_FAILED;
}

const char *result_message(const json_t *result)
{
    const char *message = json_string_value(json_object_get(result, "message"));
    return message ? message : "";
}

bool result_write(const char *folder, const json_t *result, GError **error)
{
    return folder_write_json(folder, FOLDER_RESULT, result, error);
}

bool result_begin(const char *folder, GError **error)
{
    g_autoptr(GError) unfinished = NULL;
    error_set(&unfinished, STATUS_PARTIAL, "it did not finish");
    json_auto_t *result = result_new(unfinished, NULL);
    return folder_prepare(folder, error) && result_write(folder, result, error);
}

json_t *result_read(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, FOLDER_RESULT, NULL);
    return json_load_file(path, 0, NULL);
}

bool result_check(const char *folder, GError **error)
{
    json_auto_t *result = result_read(folder);
    return result_status(result) == STATUS_OK ||
           FAIL(error, STATUS_PARTIAL, "the job that filled %s failed, so record it again: %s",
                folder, result_message(result));
}
