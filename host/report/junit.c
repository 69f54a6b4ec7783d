#include "host/report/junit.h"

#include "host/base/text.h"

static char *escape(const char *text)
{
    g_autofree char *printable = text_printable(text);
    /* XML has no way to write U+FFFE and U+FFFF. */
    g_autoptr(GString) valid = g_string_new(printable);
    g_string_replace(valid, "\xef\xbf\xbe", "?", 0);
    g_string_replace(valid, "\xef\xbf\xbf", "?", 0);
    return g_markup_escape_text(valid->str, -1);
}

void junit_add(JunitSuite *suite, const JunitCase *test)
{
    if (!suite->cases)
        suite->cases = g_string_new(NULL);
    suite->counts[test->outcome]++;
    g_autofree char *group = escape(test->group);
    g_autofree char *name = escape(test->name);
    g_autofree char *message = escape(test->message);
    g_string_append_printf(suite->cases,
                           "    <testcase classname=\"%s\" name=\"%s\" time=\"%.3f\">", group, name,
                           test->seconds);
    const char *element = test->outcome == JUNIT_ERROR ? "error" : "failure";
    if (test->outcome == JUNIT_PASSED)
        g_string_append_printf(suite->cases, "<system-out>%s</system-out>", message);
    else
        g_string_append_printf(suite->cases, "<%s message=\"%s\">%s</%s>", element, message,
                               message, element);
    g_string_append(suite->cases, "</testcase>\n");
}

char *junit_finish(JunitSuite *suite, const char *name)
{
    g_autoptr(GString) cases = g_steal_pointer(&suite->cases);
    g_autofree char *title = escape(name);
    const unsigned *counts = suite->counts;
    return g_strdup_printf("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
                           "  <testsuite name=\"%s\" tests=\"%u\" failures=\"%u\" errors=\"%u\">\n"
                           "%s  </testsuite>\n</testsuites>\n",
                           title,
                           counts[JUNIT_PASSED] + counts[JUNIT_FAILURE] + counts[JUNIT_ERROR],
                           counts[JUNIT_FAILURE], counts[JUNIT_ERROR], cases->str);
}
