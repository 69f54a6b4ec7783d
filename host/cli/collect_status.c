#include "host/cli/collect_status.h"

#include "host/base/text.h"
#include "host/capture/collect_process.h"
#include "host/report/json.h"

enum {
    SHOWN_LOG_LINES = 5
};

G_GNUC_PRINTF(3, 4) static void print_row(FILE *out, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = text_printable(text);
    fprintf(out, "%-12s%s\n", label, printable);
}

static char **log_lines(const CollectStatus *status)
{
    g_autofree char *log = g_strchomp(g_strdup(status->log));
    return g_strsplit(log, "\n", -1);
}

static void print_setup(const CollectStatus *status, FILE *out)
{
    const WireCollectStatus *numbers = &status->numbers;
    const CollectConfig *config = &status->config;
    if (numbers->is_running)
        print_row(out, "Collector:", "running, as process %u", numbers->pid);
    else
        print_row(out, "Collector:", "not running; 'collect start' starts it again");
    print_row(out, "Provider:", "%s, %s%s", config->provider,
              numbers->is_ready ? "ready" : "not ready: ", status->reason);
    print_row(out, "Schedule:", "%.10g s every %.10g s", (double)config->limits.duration_ms / 1000,
              (double)config->limits.interval_ms / 1000);
    if (numbers->next_run_in_ms != COLLECT_NO_RUN)
        print_row(out, "Next run:", "in %.0f s", (double)numbers->next_run_in_ms / 1000);
    else if (numbers->is_running)
        print_row(out, "Next run:", "one interval after the collector finds the provider ready");
    print_row(out, "At boot:", "%s",
              *status->init_path ? status->init_path : "not started; see --install");
}

void collect_status_print(const CollectStatus *status, FILE *out)
{
    if (status->is_configured)
        print_setup(status, out);
    else
        print_row(out, "Collector:", "none for this user; root's needs --root");
    const uint64_t limit = status->config.limits.storage_limit;
    g_autofree char *used = g_format_size_full(status->numbers.used_bytes, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *room = g_format_size_full(limit, G_FORMAT_SIZE_IEC_UNITS);
    print_row(out, "Recordings:", "%u in %s, using %s%s%s", status->numbers.recordings,
              status->store, used, limit ? " of " : "", limit ? room : "");
    g_auto(GStrv) lines = log_lines(status);
    const guint count = g_strv_length(lines);
    const guint first = count - MIN(count, SHOWN_LOG_LINES);
    for (guint i = first; i < count; i++)
        print_row(out, i == first ? "Last runs:" : "", "%s", lines[i]);
}

void collect_status_print_json(const CollectStatus *status, FILE *out)
{
    const WireCollectStatus *numbers = &status->numbers;
    json_t *log = json_array();
    g_auto(GStrv) lines = log_lines(status);
    for (char **line = lines; *line; line++)
        json_array_append_new(log, report_json_text(*line));
    json_auto_t *document = json_pack(
        "{sb so? sb so so? sI sI so so? so? so}", "running", numbers->is_running, "pid",
        numbers->pid ? json_integer(numbers->pid) : NULL, "ready", numbers->is_ready, "reason",
        report_json_text(status->reason), "next_run_in_seconds",
        numbers->next_run_in_ms == COLLECT_NO_RUN
            ? NULL
            : json_real((double)numbers->next_run_in_ms / 1000),
        "recordings", (json_int_t)numbers->recordings, "used_bytes",
        (json_int_t)numbers->used_bytes, "store", report_json_text(status->store), "init_file",
        *status->init_path ? report_json_text(status->init_path) : NULL, "config",
        status->is_configured ? collect_config_json(&status->config) : NULL, "log", log);
    json_dumpf(document, out, REPORT_JSON_FLAGS);
    fputc('\n', out);
}
