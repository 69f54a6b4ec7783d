#include "host/base/text.h"
#include "host/capture/doctor.h"
#include "host/cli/cli.h"
#include "host/report/json.h"

static const char *const verdict_names[] = {[VERDICT_YES] = "yes",
                                            [VERDICT_ON_DEMAND] = "on demand",
                                            [VERDICT_NO] = "no",
                                            [VERDICT_UNKNOWN] = "unknown"};

static void print_line(const char *label, const char *verdict, const char *text)
{
    g_autofree char *printable = text_printable(text);
    g_autofree char *line = g_strdup_printf("%-23s %-10s %s", label, verdict, printable);
    puts(g_strchomp(line));
}

static void print_text(const Device *device, const GArray *findings)
{
    const AgentInfo *info = device_info(device);
    g_autoptr(GString) title = g_string_new(NULL);
    g_string_printf(title, "%s: ", link_name(device->link));
    if (info->android_api)
        g_string_append_printf(title, "Android API %u, ", info->android_api);
    g_string_append_printf(title, "Linux %s, %s, %u CPUs, %u KiB pages, as uid %u", info->release,
                           info->machine, cpuset_count(&info->online),
                           info->numbers.page_size >> 10, info->numbers.uid);
    g_autofree char *printable = text_printable(title->str);
    printf("%s\n\n", printable);
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = &g_array_index(findings, Finding, i);
        print_line(finding->label, verdict_names[finding->verdict], finding->detail);
        if (finding->next_step)
            print_line("", "  next:", finding->next_step);
    }
}

static void print_json(const Device *device, const GArray *findings)
{
    const AgentInfo *info = device_info(device);
    json_t *checks = json_object();
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = &g_array_index(findings, Finding, i);
        json_object_set_new(
            checks, finding->id,
            json_pack("{ss so so?}", "allowed", verdict_names[finding->verdict], "detail",
                      report_json_text(finding->detail), "next_step",
                      finding->next_step ? report_json_text(finding->next_step) : NULL));
    }
    json_t *root = json_pack(
        "{so so so so? sI sI sI so}", "device", report_json_text(link_name(device->link)), "kernel",
        report_json_text(info->release), "machine", report_json_text(info->machine), "android_api",
        info->android_api ? json_integer(info->android_api) : NULL, "cpus",
        (json_int_t)cpuset_count(&info->online), "page_size", (json_int_t)info->numbers.page_size,
        "uid", (json_int_t)info->numbers.uid, "checks", checks);
    json_dumpf(root, stdout, REPORT_JSON_FLAGS | JSON_INDENT(2));
    putchar('\n');
    json_decref(root);
}

static Status run(Invocation *invocation, GError **error)
{
    bool json = false;
    const Option options[] = {{"json", 0, OPTION_FLAG, &json, NULL, "print the findings as JSON"},
                              {0}};
    LinkTarget target;
    if (!cli_parse(invocation, (const Option *[]){options, NULL}, error) ||
        !cli_link_target(invocation, &target, error))
        return STATUS_OK;
    g_autoptr(Device) device =
        device_open_to_inspect(&target, invocation->device.root, invocation->console, error);
    g_autoptr(GArray) findings = device ? doctor_examine(device, error) : NULL;
    if (!findings)
        return STATUS_OK;
    (json ? print_json : print_text)(device, findings);
    return g_array_index(findings, Finding, 0).verdict == VERDICT_NO ? STATUS_REFUSED : STATUS_OK;
}

const Verb verb_doctor = {
    .name = "doctor",
    .summary = "Say what a device allows, and the next step for what it does not",
    .synopsis = "[--json]",
    .examples = "  devprof --serial X doctor\n"
                "  devprof --ssh me@board --root doctor --json\n",
    .uses_device = true,
    .run = run,
};
