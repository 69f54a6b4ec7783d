/* Tests clear the environment, so the sanitizer's options are built in. */
#ifndef REPORTS
#define REPORTS "."
#endif

const char *__tsan_default_options(void);

const char *__tsan_default_options(void)
{
    return "log_path=" REPORTS "/report:atexit_sleep_ms=0:report_thread_leaks=0";
}
