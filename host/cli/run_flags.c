#include "host/cli/run_flags.h"

#include <unistd.h>

FlagTable target_flags(TargetFlags *flags, RunTarget *target)
{
    return (FlagTable){{
        {"pid", 'p', OPTION_LIST, &flags->processes, "PID|NAME,...",
         "running processes, with all their threads"},
        {"tid", 't', OPTION_LIST, &flags->threads, "TID,...", "running threads"},
        {"all-cpus", 'a', OPTION_FLAG, &target->all_processes, NULL, "the whole system"},
        {"cpu", 'C', OPTION_STRING, &flags->cpus, "LIST",
         "only these CPUs, such as 0,4-7; alone, implies -a"},
        {"no-inherit", 0, OPTION_FLAG, &target->no_inherit, NULL,
         "leave out new threads and children"},
        {"duration", 0, OPTION_NUMBER, &target->duration_seconds, "SEC", "stop after this long"},
        {"host-cmd", 0, OPTION_STRING, &target->host_command, "CMD",
         "run CMD on this machine, and stop when it ends"},
        {"delay", 'D', OPTION_INTEGER, &target->delay_ms, "MS",
         "start this much later; -1 waits for --control"},
        {"control", 0, OPTION_STRING, &flags->control, "fifo:CTL[,ACK]",
         "FIFOs on the device for enable, disable, stop, ping"},
    }};
}

void target_flags_clear(TargetFlags *flags)
{
    g_strfreev(flags->processes);
    g_strfreev(flags->threads);
}

char **target_split_items(char **uses)
{
    if (!uses)
        return NULL;
    g_autofree char *joined = g_strjoinv(",", uses);
    g_auto(GStrv) items = g_strsplit(joined, ",", -1);
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    for (char **item = items; *item; item++)
        if (*g_strstrip(*item))
            g_strv_builder_add(kept, *item);
    return g_strv_builder_end(kept);
}

static bool apply_control(const char *control, RunTarget *target, GError **error)
{
    static const char scheme[] = "fifo:";
    g_auto(GStrv) paths =
        g_strsplit(g_str_has_prefix(control, scheme) ? control + strlen(scheme) : "", ",", -1);
    if (!paths[0] || !*paths[0] || g_strv_length(paths) > 2)
        return FAIL(error, STATUS_USAGE, "--control takes fifo:CTL or fifo:CTL,ACK, not '%s'",
                    control);
    target->control_fifo = g_strdup(paths[0]);
    target->ack_fifo = g_strdup(paths[1]);
    return true;
}

bool target_flags_apply(const TargetFlags *flags, const Invocation *invocation, RunTarget *target,
                        GError **error)
{
    target->command = invocation->operands[0] ? invocation->operands : NULL;
    target->processes = target_split_items(flags->processes);
    target->threads = target_split_items(flags->threads);
    if ((target->processes && !*target->processes) || (target->threads && !*target->threads))
        return FAIL(error, STATUS_USAGE, "-p and -t need at least one id");
    const bool attaches = target->processes || target->threads;
    target->has_cpus = flags->cpus != NULL;
    target->all_processes |= target->has_cpus && !attaches && !target->command;
    target->no_inherit |= target->threads && !target->processes;
    if (flags->cpus && !cpuset_parse(&target->cpus, flags->cpus))
        return FAIL(error, STATUS_USAGE, "-C takes a list such as 0,4-7, not '%s'", flags->cpus);
    if (attaches && target->all_processes)
        return FAIL(error, STATUS_USAGE,
                    "-a already covers every process; leave out -a, or -p and -t");
    if (!attaches && !target->all_processes && !target->command)
        return FAIL(error, STATUS_USAGE,
                    "nothing to measure; give -- COMMAND, -p, -t or -a (see 'devprof %s --help')",
                    invocation->verb->name);
    if (target->delay_ms < -1 || (target->delay_ms == -1 && !flags->control))
        return FAIL(error, STATUS_USAGE, "-D takes milliseconds, or -1 together with --control");
    return !flags->control || apply_control(flags->control, target, error);
}

FlagTable sampling_flags(SamplingFlags *flags, Sampling *sampling)
{
    return (FlagTable){{
        {"event", 'e', OPTION_LIST, &sampling->events, "EVENT,...",
         "see 'devprof list' (default: cycles, else cpu-clock)"},
        {"freq", 'F', OPTION_COUNT, &sampling->frequency, "HZ", "samples a second (default: 1000)"},
        {"count", 'c', OPTION_COUNT, &sampling->period, "N", "sample every N events instead"},
        {"call-graph", 0, OPTION_STRING, &flags->call_graph, "MODE",
         "dwarf[,BYTES] (the default), fp, lbr or none"},
        {"graph", 'g', OPTION_FLAG, &flags->default_call_graph, NULL,
         "take call graphs, as is the default"},
        {"branch-any", 'b', OPTION_FLAG, &sampling->branches, NULL,
         "also take the last branches (LBR)"},
        {"off-cpu", 0, OPTION_FLAG, &sampling->off_cpu, NULL, "also measure time spent blocked"},
        {"raw-stacks", 0, OPTION_FLAG, &sampling->raw_stacks, NULL,
         "keep stack data that unwinding does not need"},
        {"per-thread", 0, OPTION_FLAG, &sampling->per_thread, NULL,
         "a ring for each thread; leaves out new threads"},
        {"mmap-pages", 'm', OPTION_STRING, &flags->ring, "PAGES|SIZE",
         "the size of each ring, such as 1024 or 4M"},
        {"aux-buffer-size", 0, OPTION_SIZE, &sampling->aux_bytes, "SIZE",
         "for cs_etm: each trace buffer (default: 4M)"},
        {"filter", 0, OPTION_STRING, &sampling->trace_filters, "FILTER,...",
         "for cs_etm: trace only there, as in 'filter /usr/bin/app'"},
        {"addr-filter", 0, OPTION_STRING, &sampling->trace_filters, NULL, NULL},
        {"etm-flush-interval", 0, OPTION_COUNT, &sampling->flush_ms, "MS",
         "for cs_etm: how often to empty an ETR (default: 100)"},
        {"threads", 0, OPTION_OPTIONAL, &flags->readers, "N",
         "read the rings with N threads (alone: one for each)"},
    }};
}

static bool apply_call_graph(const char *text, Sampling *sampling, GError **error)
{
    static const char *const modes[] = {[CALL_GRAPH_DWARF] = "dwarf",
                                        [CALL_GRAPH_FP] = "fp",
                                        [CALL_GRAPH_LBR] = "lbr",
                                        [CALL_GRAPH_NONE] = "none"};
    static const char sized[] = "dwarf,";
    for (size_t mode = 0; mode < G_N_ELEMENTS(modes); mode++) {
        sampling->call_graph = (CallGraph)mode;
        if (strcmp(text, modes[mode]) == 0)
            return true;
    }
    uint64_t bytes;
    if (!g_str_has_prefix(text, sized) || !options_parse_size(text + strlen(sized), &bytes) ||
        bytes > 64 << 10)
        return FAIL(
            error, STATUS_USAGE,
            "--call-graph takes dwarf, dwarf,BYTES (up to 65528), fp, lbr or none, not '%s'", text);
    sampling->call_graph = CALL_GRAPH_DWARF;
    sampling->dump_bytes = MIN((bytes + 7) & ~7ULL, MAX_DUMP_BYTES);
    return true;
}

static bool apply_readers(const char *text, Sampling *sampling, GError **error)
{
    guint64 count = RECORD_MAX_READERS;
    if (*text && !g_ascii_string_to_unsigned(text, 10, 1, RECORD_MAX_READERS, &count, NULL))
        return FAIL(error, STATUS_USAGE, "--threads takes 1 to %d, not '%s'", RECORD_MAX_READERS,
                    text);
    sampling->readers = (uint32_t)count;
    return true;
}

static bool parse_pages(const char *text, uint64_t *pages, uint64_t *bytes)
{
    return !*text || g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT32, pages, NULL) ||
           options_parse_size(text, bytes);
}

bool sampling_flags_apply(const SamplingFlags *flags, const RunTarget *target, Sampling *sampling,
                          GError **error)
{
    if (sampling->frequency && sampling->period)
        return FAIL(error, STATUS_USAGE, "give -F or -c, not both");
    if (sampling->per_thread && target->all_processes)
        return FAIL(error, STATUS_USAGE,
                    "--per-thread needs a command, -p or -t, and not the whole system");
    /* As in perf, the AUX area's size may follow a comma. */
    g_auto(GStrv) sizes = g_strsplit(flags->ring ? flags->ring : "", ",", 2);
    if (sizes[0] &&
        (!parse_pages(sizes[0], &sampling->ring_pages, &sampling->ring_bytes) ||
         (sizes[1] && !parse_pages(sizes[1], &sampling->aux_pages, &sampling->aux_bytes))))
        return FAIL(error, STATUS_USAGE,
                    "-m takes a number of pages, or a size such as 4M, not '%s'", flags->ring);
    if (flags->call_graph && !apply_call_graph(flags->call_graph, sampling, error))
        return false;
    if (sampling->branches && sampling->call_graph == CALL_GRAPH_LBR)
        return FAIL(error, STATUS_USAGE,
                    "-b and --call-graph lbr need the same hardware; choose one");
    return !flags->readers || apply_readers(flags->readers, sampling, error);
}

/* A signal handler has no other way to speak. */
static volatile sig_atomic_t interrupt_signal; /* NOLINT(*-non-const-global-variables) */

static void note_interrupt(int number)
{
    interrupt_signal = number;
}

/* A second signal ends devprof at once; the agent then tidies up by itself. */
static const volatile sig_atomic_t *catch_interrupts(void)
{
    const struct sigaction action = {.sa_handler = note_interrupt,
                                     .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    return &interrupt_signal;
}

RunUser run_user_on_terminal(const Invocation *invocation, const RunTarget *target)
{
    /* Reading the terminal from the background would stop us, and the recording with us. */
    const bool in_background = isatty(STDIN_FILENO) && tcgetpgrp(STDIN_FILENO) != getpgrp();
    return (RunUser){.console = invocation->console,
                     .input_fd = target->host_command || in_background ? -1 : STDIN_FILENO,
                     .output = stdout,
                     .errors = stderr,
                     .catch_interrupts = catch_interrupts};
}

Device *cli_open_device(const Invocation *invocation, GError **error)
{
    LinkTarget target;
    return cli_link_target(invocation, &target, error)
               ? device_open(&target, invocation->device.root, invocation->console, error)
               : NULL;
}

bool symdirs_check(char **symdirs, GError **error)
{
    for (; symdirs && *symdirs; symdirs++)
        if (!g_file_test(*symdirs, G_FILE_TEST_EXISTS))
            return FAIL(error, STATUS_USAGE, "--symdir %s does not exist; check the path",
                        *symdirs);
    return true;
}
