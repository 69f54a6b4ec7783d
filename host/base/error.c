#include "host/base/error.h"

void error_set(GError **error, Status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(DEVPROF_ERROR, (int)status, format, arguments));
    va_end(arguments);
}

Status error_status(const GError *error)
{
    if (error->domain == DEVPROF_ERROR)
        return (Status)error->code;
    return g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT) ? STATUS_USAGE : STATUS_FAILED;
}
