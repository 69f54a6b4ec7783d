#include "host/capture/doctor.h"

#include "host/capture/coresight.h"
#include "host/capture/event_parser.h"
#include "host/capture/probe.h"
#include "host/device/android.h"

#define ANDROID_ROOT "use --root on a userdebug or rooted phone"

enum {
    TRIAL_FREQUENCY = 1
};

typedef struct {
    Device *device;
    Session *session;
    bool is_root, is_android;
    bool is_locked; /* by security.perf_harden, so that no event opens until record lifts it */
} Exam;

static void conclude(Finding *finding, Verdict verdict, const char *detail, const char *next_step)
{
    finding->verdict = verdict;
    finding->detail = g_strdup(detail);
    finding->next_step = g_strdup(next_step);
}

/* Messages give the cause, a semicolon, and the remedy. */
static void conclude_from_message(Finding *finding, const char *cause)
{
    if (g_str_has_prefix(cause, "cannot open ") && strstr(cause, ": "))
        cause = strstr(cause, ": ") + strlen(": ");
    g_auto(GStrv) halves = g_strsplit(cause, "; ", 2);
    conclude(finding, VERDICT_NO, halves[0], halves[1] ? halves[1] : "see 'devprof list'");
}

static bool try_event(const Exam *exam, const char *name, bool all_processes, uint64_t branches,
                      GError **error)
{
    g_autoptr(GPtrArray) events = event_list_new();
    if (!events_parse(exam->session, name, events, error))
        return false;
    Event *event = events->pdata[0];
    event->has_levels = true; /* no falling back to user space */
    event->attr.freq = 1;
    event->attr.sample_freq = TRIAL_FREQUENCY;
    event->attr.branch_sample_type = branches;
    event->attr.sample_type = PERF_SAMPLE_CALLCHAIN | (branches ? PERF_SAMPLE_BRANCH_STACK : 0);
    const Probe probe = {exam->session, all_processes, NULL};
    const int result = probe_event(&probe, event);
    const struct perf_event_attr attr = event_attr(event, 0);
    if (result)
        probe_explain(&probe, name, &attr, result, error);
    return !result;
}

static void check_event(const Exam *exam, const char *name, bool all_processes, uint64_t branches,
                        Finding *finding)
{
    g_autoptr(GError) error = NULL;
    if (try_event(exam, name, all_processes, branches, &error))
        conclude(finding, VERDICT_YES, "", NULL);
    else
        conclude_from_message(finding, error->message);
}

static bool waits_for_unlocking(const Exam *exam, Verdict verdict, Finding *finding)
{
    if (exam->is_locked && verdict == VERDICT_ON_DEMAND)
        conclude(finding, verdict, "record lifts security.perf_harden meanwhile", NULL);
    else if (exam->is_locked)
        conclude(finding, verdict, "security.perf_harden hides it",
                 "'devprof record' finds out, and says so");
    return exam->is_locked;
}

static void check_own_programs(const Exam *exam, Finding *finding)
{
    if (!waits_for_unlocking(exam, VERDICT_ON_DEMAND, finding))
        check_event(exam, "cpu-clock:u", false, 0, finding);
}

static void check_kernel_samples(const Exam *exam, Finding *finding)
{
    if (!waits_for_unlocking(exam, VERDICT_ON_DEMAND, finding))
        check_event(exam, "cpu-clock", false, 0, finding);
}

static void check_whole_system(const Exam *exam, Finding *finding)
{
    check_event(exam, "cpu-clock", true, 0, finding);
}

static void check_counters(const Exam *exam, Finding *finding)
{
    if (!waits_for_unlocking(exam, VERDICT_UNKNOWN, finding))
        check_event(exam, exam->is_root ? "cycles" : "cycles:u", false, 0, finding);
}

static void check_tracepoints(const Exam *exam, Finding *finding)
{
    if (exam->is_android && !exam->is_root)
        conclude(finding, VERDICT_NO, "Android lets only root record them", ANDROID_ROOT);
    else
        check_event(exam, "sched:sched_switch", false, 0, finding);
}

static void check_last_branches(const Exam *exam, Finding *finding)
{
    if (!waits_for_unlocking(exam, VERDICT_UNKNOWN, finding))
        check_event(exam, "cycles:u", false, PERF_SAMPLE_BRANCH_ANY, finding);
}

static void check_coresight(const Exam *exam, Finding *finding)
{
    g_autofree CoresightProbe *probe = coresight_ask(exam->session, NULL);
    g_autofree char *refusal =
        probe ? g_strdup_printf("%s: %s", coresight_state_name(probe), probe->reason) : NULL;
    if (probe && probe->state == CORESIGHT_READY)
        conclude(finding, VERDICT_YES, probe->reason, NULL);
    else
        conclude_from_message(finding, probe ? refusal : "the agent did not answer");
}

/* The start of a file, for g_free; NULL if it cannot be read. */
static char *peek(Session *session, const char *path, bool *writable)
{
    AUTO_BUFFER request = {0};
    buffer_string(&request, path);
    Cursor reply;
    if (!session_request(session, WIRE_PEEK_FILE, &request, NULL, &reply, NULL))
        return NULL;
    *writable = cursor_u8(&reply);
    return g_strdup(cursor_string(&reply));
}

static void check_kernel_names(const Exam *exam, Finding *finding)
{
    bool may_lower = false;
    g_autofree char *symbols = peek(exam->session, "/proc/kallsyms", &may_lower);
    g_autofree char *level = peek(exam->session, "/proc/sys/kernel/kptr_restrict", &may_lower);
    g_autofree char *hidden = g_strdup_printf("/proc/kallsyms %s (kernel.kptr_restrict is %s)",
                                              symbols ? "hides its addresses" : "cannot be read",
                                              level ? g_strstrip(level) : "unreadable");
    const bool is_high = g_strcmp0(level, "0") != 0 && g_strcmp0(level, "1") != 0;
    if (symbols && g_regex_match_simple("^0*[1-9a-f]", symbols, G_REGEX_MULTILINE | G_REGEX_RAW, 0))
        conclude(finding, VERDICT_YES, "", NULL);
    else if (!exam->is_root && exam->is_android)
        conclude(finding, VERDICT_NO, "Android lets only root read /proc/kallsyms", ANDROID_ROOT);
    else if (!exam->is_root)
        conclude(finding, VERDICT_NO, hidden, "use --root");
    else if (symbols && is_high && ((level && may_lower) || exam->is_android))
        conclude(finding, VERDICT_ON_DEMAND, "record lowers kernel.kptr_restrict for a moment",
                 NULL);
    else
        conclude(finding, VERDICT_NO, hidden,
                 "a container needs CAP_SYSLOG, and kernel.kptr_restrict at 1 on its host");
}

static void check_governor(const Exam *exam, Finding *finding)
{
    static const char folder[] = "/sys/devices/system/cpu/cpu0/cpufreq";
    bool writable = false;
    g_autofree char *path = g_build_filename(folder, "scaling_governor", NULL);
    g_autofree char *current = peek(exam->session, path, &writable);
    g_autofree char *choices =
        session_read_value(exam->session, "%s/scaling_available_governors", folder);
    if (!current)
        conclude(finding, VERDICT_NO, "the device shows no CPU frequency scaling",
                 "leave out --governor");
    else if (!writable)
        conclude(finding, VERDICT_NO, "this user may not change it", "use --root");
    else
        conclude(finding, VERDICT_YES, choices ? choices : "", NULL);
}

static void check_tool(const Exam *exam, const char *tool, const char *detail,
                       const char *next_step, Finding *finding)
{
    enum {
        COMMAND_SECONDS = 30
    };
    g_autofree char *command = g_strconcat("command -v ", tool, NULL);
    g_autofree char *absence = g_strconcat("the phone has no ", tool, NULL);
    g_auto(CommandResult) result = {0};
    if (link_capture(exam->device->link, command, COMMAND_SECONDS, &result, NULL) &&
        strstr(result.output->str, tool))
        conclude(finding, VERDICT_YES, detail, NULL);
    else
        conclude(finding, VERDICT_NO, absence, next_step);
}

static void check_debuggable_apps(const Exam *exam, Finding *finding)
{
    if (exam->is_root)
        conclude(finding, VERDICT_YES, "", NULL);
    else
        check_tool(exam, "run-as", "through run-as", ANDROID_ROOT, finding);
}

static void check_profileable_apps(const Exam *exam, Finding *finding)
{
    if (exam->is_root)
        conclude(finding, VERDICT_YES, "", NULL);
    else
        check_tool(exam, "simpleperf_app_runner", "through the phone's simpleperf",
                   "use Android 10 or later, or a debuggable build", finding);
}

static void check_release_apps(const Exam *exam, Finding *finding)
{
    if (exam->is_root)
        conclude(finding, VERDICT_YES, "", NULL);
    else
        conclude(finding, VERDICT_NO, "Android lets only root record them",
                 "add <profileable android:shell=\"true\"/> to the manifest, or " ANDROID_ROOT);
}

static void check_java_frames(const Exam *exam, Finding *finding)
{
    check_tool(exam, "simpleperf", "with --simpleperf", "use Android 10 or later", finding);
}

static void check_leftovers(const Exam *exam, Finding *finding)
{
    g_autofree char *left = g_strchomp(g_strdup(session_info(exam->session)->restored));
    g_autofree char *detail =
        g_strconcat("a run that died did not restore ", g_strdelimit(left, "\n", ' '), NULL);
    if (*left)
        conclude(finding, VERDICT_NO, detail,
                 exam->device->wants_root ? "run 'devprof --root cleanup'"
                                          : "run 'devprof cleanup'");
    else
        conclude(finding, VERDICT_YES, "", NULL);
}

static const struct {
    const char *id, *label;
    void (*run)(const Exam *exam, Finding *finding);
    bool android_only;
} checks[] = {
    {"own_programs", "This user's programs", check_own_programs, false},
    {"kernel_samples", "Time in the kernel", check_kernel_samples, false},
    {"kernel_names", "Kernel names", check_kernel_names, false},
    {"whole_system", "The whole system (-a)", check_whole_system, false},
    {"debuggable_apps", "Debuggable apps", check_debuggable_apps, true},
    {"profileable_apps", "Profileable apps", check_profileable_apps, true},
    {"release_apps", "Other apps", check_release_apps, true},
    {"java_frames", "Java and Kotlin frames", check_java_frames, true},
    {"hardware_counters", "Hardware counters", check_counters, false},
    {"tracepoints", "Tracepoints", check_tracepoints, false},
    {"last_branches", "Last branches (-b)", check_last_branches, false},
    {"coresight", "CoreSight trace", check_coresight, false},
    {"governor", "CPU governor", check_governor, false},
    {"settings_restored", "Settings as found", check_leftovers, false},
};

static void finding_clear(void *element)
{
    const Finding *finding = element;
    g_free(finding->detail);
    g_free(finding->next_step);
}

GArray *doctor_examine(Device *device, GError **error)
{
    const AgentInfo *info = device_info(device);
    Exam exam = {device, device->session, info->numbers.uid == 0, info->android_api != 0, false};
    exam.is_locked =
        android_is_hardened(exam.session) && !try_event(&exam, "cpu-clock", false, 0, NULL);
    g_autoptr(GArray) findings = g_array_new(FALSE, FALSE, sizeof(Finding));
    g_array_set_clear_func(findings, finding_clear);
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        if (checks[i].android_only && !exam.is_android)
            continue;
        Finding finding = {.id = checks[i].id, .label = checks[i].label};
        checks[i].run(&exam, &finding);
        g_array_append_val(findings, finding);
    }
    if (session_state(exam.session) == SESSION_ALIVE)
        return g_steal_pointer(&findings);
    error_set(error, STATUS_NO_DEVICE, "lost the link to %s; connect it again",
              link_name(device->link));
    return NULL;
}
