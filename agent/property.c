#include "agent/property.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/system.h"
#include "proto/memory.h"

#define SYSCTL(name) "/proc/sys/kernel/" name

enum {
    MAX_PARTS = 5,
    TOOL_PATIENCE_MS = 10000,
    INIT_PATIENCE_MS = 3000,
    INIT_STEP_MS = 5,
    INIT_BLIND_WAIT_MS = 250, /* for a sysctl that SELinux does not let us read */
    STATUS_CANNOT_RUN = 127,
};

typedef struct {
    const char *name;  /* a property, or a sysctl's path */
    const char *reset; /* what init writes to the sysctl at `off`, whatever it was before */
} Part;

typedef struct {
    const char *name;
    const char *off;
    Part parts[MAX_PARTS];
} Switch;

static const Switch switches[] = {
    {"security.perf_harden",
     "1",
     {{SYSCTL("perf_event_paranoid"), NULL},
      {"debug.perf_event_mlock_kb", NULL},
      {SYSCTL("perf_event_mlock_kb"), "516"},
      {"debug.perf_event_max_sample_rate", NULL},
      {"debug.perf_cpu_time_max_percent", NULL}}},
    {"security.lower_kptr_restrict", "0", {{SYSCTL("kptr_restrict"), "2"}}},
};

_Noreturn static void become_tool(const char *const *argv, int output)
{
    /* A setprop that outlived a killed agent could undo the guardian's work. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(output, STDOUT_FILENO);
    const int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDERR_FILENO);
    execvp(argv[0], (char *const *)argv);
    _exit(STATUS_CANNOT_RUN);
}

/* A static musl program has no bionic to ask, and the property store's layout is private. */
static bool tool_run(const char *const *argv, Buffer *output)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    AUTO_FD reader = ends[0];
    const pid_t pid = fork();
    if (pid == 0)
        become_tool(argv, ends[1]);
    close(ends[1]);
    if (pid < 0)
        return false;
    if (poll(&(struct pollfd){reader, POLLIN, 0}, 1, TOOL_PATIENCE_MS) == 0)
        kill(pid, SIGKILL);
    else
        fd_read_all(reader, output);
    int status = -1;
    waitpid(pid, &status, 0);
    errno = EPERM;
    return status == 0;
}

const char *property_get(const char *name, Buffer *out)
{
    out->size = 0;
    if (!tool_run((const char *[]){"getprop", name, NULL}, out))
        return NULL;
    out->size = strcspn(buffer_text(out), "\n");
    return buffer_text(out);
}

static bool property_set(const char *name, const char *value)
{
    AUTO_BUFFER ignored = {0};
    return tool_run((const char *[]){"setprop", name, value, NULL}, &ignored);
}

static const Switch *switch_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (strcmp(switches[i].name, name) == 0)
            return &switches[i];
    errno = ENOENT;
    return NULL;
}

static bool is_sysctl(const Part *part)
{
    return part->name[0] == '/';
}

/* A sysctl that cannot be read counts as empty. */
static const char *part_read(const Part *part, Buffer *out)
{
    if (!is_sysctl(part))
        return property_get(part->name, out);
    return file_read_line(part->name, out) ? buffer_text(out) : "";
}

static bool part_is(const Part *part, const char *value)
{
    AUTO_BUFFER text = {0};
    const char *current = part_read(part, &text);
    return current && strcmp(current, value) == 0;
}

const char *property_state_read(const char *name, Buffer *out)
{
    const Switch *control = switch_find(name);
    if (!control || !property_get(name, out) || strchr(buffer_text(out), ','))
        return NULL;
    AUTO_BUFFER text = {0};
    for (size_t i = 0; i < MAX_PARTS && control->parts[i].name; i++) {
        const char *value = part_read(&control->parts[i], &text);
        if (!value || strchr(value, ','))
            return NULL;
        buffer_printf(out, ", %s=%s", control->parts[i].name, value);
    }
    return buffer_text(out);
}

bool property_state_satisfies(const char *state, const char *wanted)
{
    const size_t length = strlen(wanted);
    return !length ||
           (strncmp(state, wanted, length) == 0 && (!state[length] || state[length] == ','));
}

static void sysctl_await(const Part *part, const char *value, uint64_t deadline)
{
    if (part_is(part, ""))
        sleep_ms(INIT_BLIND_WAIT_MS);
    else
        while (!part_is(part, value) && clock_now_ns() < deadline)
            sleep_ms(INIT_STEP_MS);
}

/* init's own write must come first, or it would replace ours. */
static bool sysctl_settle(const Part *part, const char *value, bool is_off, uint64_t deadline)
{
    sysctl_await(part, is_off && part->reset ? part->reset : value, deadline);
    return !*value || part_is(part, "") || part_is(part, value) ||
           file_write_line(part->name, value);
}

bool property_state_write(const char *name, const char *state)
{
    const Switch *control = switch_find(name);
    if (!control)
        return false;
    Path copy = path_format("%s", state);
    char *rest = copy.text;
    const char *own = strsep(&rest, ",");
    const char *values[MAX_PARTS];
    size_t count = 0;
    while (count < MAX_PARTS && control->parts[count].name && rest && (rest = strchr(rest, '='))) {
        rest++;
        values[count++] = strsep(&rest, ",");
    }
    bool all = true;
    for (size_t i = 0; i < count; i++)
        if (!is_sysctl(&control->parts[i]) && !part_is(&control->parts[i], values[i]))
            all &= property_set(control->parts[i].name, values[i]);
    /* init reads the other properties when this one is set, and ignores an empty one. */
    const char *trigger = *own ? own : control->off;
    if (!property_set(name, trigger))
        return false;
    const uint64_t deadline = clock_now_ns() + INIT_PATIENCE_MS * NS_PER_MS;
    const bool is_off = strcmp(trigger, control->off) == 0;
    for (size_t i = 0; i < count; i++)
        if (is_sysctl(&control->parts[i]))
            all &= sysctl_settle(&control->parts[i], values[i], is_off, deadline);
    return (*own || property_set(name, "")) && all;
}
