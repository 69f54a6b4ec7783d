#include "agent/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void failure_set(Failure *failure, WireCause cause, const char *format, ...)
{
    const int number = errno;
    failure->error = (WireError){cause, number, 0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->text, sizeof failure->text, format, arguments);
    va_end(arguments);
    const size_t length = strlen(failure->text);
    if (number)
        snprintf(failure->text + length, sizeof failure->text - length, ": %s", strerror(number));
}
