#include "agent/collector.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "agent/collect_provider.h"
#include "proto/schedule.h"

enum {
    PATIENCE_MS = 30000,
    PAUSE_MS = 5,
    MS_PER_SECOND = 1000,
    MAX_INHERITED_FD = 255,
    BOOT_ID_SIZE = 40,
};

/* The content of STORE_STATE. */
typedef struct {
    uint64_t next_run_ms;
    char boot_id[BOOT_ID_SIZE];
} State;

typedef struct {
    const Store *store;
    uint64_t pointer_mask;
    int state_fd;
    State state;
} Collector;

/* This clock counts through suspend, and a sleep on it does not wake the device. */
static uint64_t now_ms(void *context)
{
    (void)context;
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return timespec_ns(&now) / NS_PER_MS;
}

static bool sleep_until(void *context, uint64_t time_ms)
{
    (void)context;
    const struct timespec until = {(time_t)(time_ms / MS_PER_SECOND),
                                   (long)(time_ms % MS_PER_SECOND * NS_PER_MS)};
    int result;
    while ((result = clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &until, NULL)) == EINTR)
        continue;
    return result == 0;
}

static bool is_ready(void *context)
{
    Failure ignored;
    return provider_is_ready(((const Collector *)context)->store, &ignored);
}

static void announce(void *context, uint64_t next_run_ms)
{
    Collector *collector = context;
    collector->state.next_run_ms = next_run_ms;
    pwrite(collector->state_fd, &collector->state, sizeof collector->state, 0);
}

static void trace(void *context, const char *tag)
{
    const Collector *collector = context;
    Failure outcome;
    provider_run(&(TraceOrder){collector->store, tag, collector->pointer_mask}, &outcome);
}

static void leave_surroundings(void)
{
    setsid();
    prctl(PR_SET_NAME, "devprof-collect");
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    for (int fd = STDERR_FILENO + 1; fd <= MAX_INHERITED_FD; fd++)
        close(fd);
}

static bool take_office(Collector *collector, Failure *failure)
{
    const Store *store = collector->store;
    errno = 0;
    if (!store->is_configured)
        return FAILED(failure, CAUSE_OTHER, "%s is not set up; run 'devprof collect start'",
                      store->path.text);
    collector->state_fd =
        openat(store->folder, STORE_STATE, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return (fcntl(collector->state_fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 &&
            chdir("/") == 0) ||
           FAILED(failure, CAUSE_OTHER, "cannot become the collector of %s", store->path.text);
}

int collector_main(const char *store_path, bool at_boot, uint64_t pointer_mask)
{
    leave_surroundings();
    AUTO_STORE store;
    Collector collector = {.store = &store, .pointer_mask = pointer_mask};
    Failure failure;
    if (!store_open(&store, store_path, false, &failure) || !take_office(&collector, &failure)) {
        fprintf(stderr, "%s\n", failure.text);
        return EXIT_FAILURE;
    }
    /* Restarting the service is no boot. */
    State earlier = {0};
    AUTO_BUFFER text = {0};
    snprintf(collector.state.boot_id, BOOT_ID_SIZE, "%s", boot_id_read(&text));
    const bool has_run = read(collector.state_fd, &earlier, sizeof earlier) > 0 &&
                         *earlier.boot_id &&
                         memcmp(earlier.boot_id, collector.state.boot_id, BOOT_ID_SIZE) == 0;
    announce(&collector, COLLECT_NO_RUN);
    schedule_run(&(ScheduleWorld){now_ms, sleep_until, is_ready, announce, trace, &collector},
                 store.config.limits.interval_ms, at_boot && !has_run);
    return EXIT_FAILURE;
}

void collector_describe(const Store *store, WireCollectStatus *status)
{
    AUTO_FD fd = openat(store->folder, STORE_STATE, O_RDONLY | O_CLOEXEC);
    struct flock holder = {.l_type = F_WRLCK};
    status->is_running = fd >= 0 && fcntl(fd, F_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
    status->pid = status->is_running && holder.l_pid > 0 ? (uint32_t)holder.l_pid : 0;
    status->next_run_in_ms = COLLECT_NO_RUN;
    State state;
    const uint64_t now = now_ms(NULL);
    if (status->is_running && read(fd, &state, sizeof state) == sizeof state &&
        state.next_run_ms != COLLECT_NO_RUN)
        status->next_run_in_ms = state.next_run_ms > now ? state.next_run_ms - now : 0;
}

_Noreturn static void become_collector(const Store *store)
{
    const int nothing = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    const Path agent = store_file(store, STORE_AGENT);
    execl(agent.text, agent.text, "collect", store->path.text, (char *)NULL);
    _exit(EXIT_FAILURE);
}

bool collector_launch(const Store *store, Failure *failure)
{
    const pid_t child = fork();
    if (child == 0)
        become_collector(store);
    if (child < 0)
        return FAILED(failure, CAUSE_OTHER, "cannot fork");
    for (unsigned waited = 0; waited < PATIENCE_MS && !waitpid(child, NULL, WNOHANG);
         waited += PAUSE_MS) {
        WireCollectStatus status;
        Failure ignored;
        collector_describe(store, &status);
        if (status.next_run_in_ms != COLLECT_NO_RUN ||
            (status.is_running && !provider_is_ready(store, &ignored)))
            return true;
        sleep_ms(PAUSE_MS);
    }
    errno = 0;
    return FAILED(failure, CAUSE_OTHER,
                  "the collector does not start; name a --store that is not mounted noexec");
}

bool collector_end(const Store *store, Failure *failure)
{
    WireCollectStatus status;
    collector_describe(store, &status);
    /* systemd counts an end by SIGTERM as clean. */
    if (status.pid) {
        kill((pid_t)status.pid, SIGTERM);
        kill((pid_t)status.pid, SIGCONT);
    }
    for (unsigned waited = 0; status.is_running && waited < PATIENCE_MS; waited += PAUSE_MS) {
        sleep_ms(PAUSE_MS);
        collector_describe(store, &status);
    }
    errno = 0;
    return !status.is_running ||
           FAILED(failure, CAUSE_OTHER, "the collector does not end; kill process %u there",
                  status.pid);
}
