#include "host/base/console.h"

G_GNUC_PRINTF(2, 0)
static void show(void (*sink)(const char *), const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    sink(text);
}

void console_notice(const Console *console, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (console)
        show(console->notice, format, arguments);
    va_end(arguments);
}

void console_progress(const Console *console, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (console)
        show(console->progress, format, arguments);
    va_end(arguments);
}

void console_progress_end(const Console *console)
{
    if (console)
        console->progress(NULL);
}

char *console_ask(const Console *console, const char *question, bool secret)
{
    return console ? console->ask(question, secret) : NULL;
}
