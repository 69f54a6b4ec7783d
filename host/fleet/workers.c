#include "host/fleet/workers.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/link/io.h"

enum {
    GRACE_SECONDS = 10, /* to close the recording and pull its symbols */
    LONGEST_WAIT_MS = 60000,
};

typedef struct {
    pid_t pid;
    guint index;
    int64_t started_at, deadline;
    bool timed_out;
} Worker;

typedef struct {
    const WorkerPlan *plan;
    GArray *running; /* Worker */
    sigset_t awaited, original_mask;
    bool interrupted;
} Pool;

/* Or every worker would choose the same "random" names and ids. */
static void reseed(void)
{
    g_autoptr(GRand) fresh = g_rand_new();
    g_random_set_seed(g_rand_int(fresh));
}

_Noreturn static void become_worker(const Pool *pool, guint index, pid_t parent)
{
    reseed();
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &pool->original_mask, NULL);
    if (getppid() == parent)
        pool->plan->run(pool->plan->context, index);
    fflush(NULL);
    _exit(EXIT_SUCCESS);
}

static void start(Pool *pool, guint index)
{
    const WorkerPlan *plan = pool->plan;
    const pid_t parent = getpid();
    fflush(NULL);
    const pid_t pid = pool->interrupted ? -1 : fork();
    if (pid == 0)
        become_worker(pool, index, parent);
    const Worker worker = {
        pid, index, g_get_monotonic_time(),
        deadline_in_ms((int64_t)(1000 * fmin(plan->timeout_seconds, G_MAXINT32))), false};
    if (pid > 0)
        g_array_append_val(pool->running, worker);
    else
        plan->ended(plan->context, index, &(WorkerEnd){0});
}

/* A link's command has a process group of its own, but stays in the worker's session. */
static void kill_session(pid_t session)
{
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    for (const char *name; processes && (name = g_dir_read_name(processes));) {
        const pid_t pid = (pid_t)strtol(name, NULL, 10);
        if (pid > 0 && getsid(pid) == session)
            kill(pid, SIGKILL);
    }
}

/* Returns whether the worker has ended. */
static bool tend(const Pool *pool, Worker *worker)
{
    siginfo_t change = {0};
    waitid(P_PID, (id_t)worker->pid, &change, WEXITED | WNOHANG | WNOWAIT);
    if (!change.si_pid) {
        if (deadline_remaining_ms(worker->deadline))
            return false;
        kill(worker->pid, worker->timed_out ? SIGKILL : SIGTERM);
        worker->timed_out = true;
        worker->deadline = deadline_in_seconds(GRACE_SECONDS);
        return false;
    }
    /* What it started may hang too. Until it is reaped, its session's id cannot go to another. */
    if (change.si_code != CLD_EXITED)
        kill_session(worker->pid);
    WorkerEnd end = {true, worker->timed_out, 0,
                     (double)(g_get_monotonic_time() - worker->started_at) / G_USEC_PER_SEC};
    waitpid(worker->pid, &end.wait_status, 0);
    pool->plan->ended(pool->plan->context, worker->index, &end);
    return true;
}

static void await_news(Pool *pool)
{
    int wait_ms = LONGEST_WAIT_MS;
    for (guint i = 0; i < pool->running->len; i++)
        wait_ms =
            MIN(wait_ms, deadline_remaining_ms(g_array_index(pool->running, Worker, i).deadline));
    const int number = sigtimedwait(&pool->awaited, NULL,
                                    &(struct timespec){wait_ms / 1000, wait_ms % 1000 * 1000000L});
    if (number != SIGINT && number != SIGTERM)
        return;
    for (guint i = 0; i < pool->running->len; i++)
        kill(g_array_index(pool->running, Worker, i).pid, pool->interrupted ? SIGKILL : number);
    pool->interrupted = true;
}

void workers_run(const WorkerPlan *plan)
{
    g_autoptr(GArray) running = g_array_new(FALSE, FALSE, sizeof(Worker));
    Pool pool = {.plan = plan, .running = running};
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&pool.awaited);
    sigaddset(&pool.awaited, SIGCHLD);
    sigaddset(&pool.awaited, SIGINT);
    sigaddset(&pool.awaited, SIGTERM);
    sigprocmask(SIG_BLOCK, &pool.awaited, &pool.original_mask);
    for (guint next = 0; next < plan->count || running->len;) {
        while (next < plan->count && running->len < plan->at_once)
            start(&pool, next++);
        if (running->len)
            await_news(&pool);
        for (guint i = running->len; i-- > 0;)
            if (tend(&pool, &g_array_index(running, Worker, i)))
                g_array_remove_index_fast(running, i);
    }
    sigprocmask(SIG_SETMASK, &pool.original_mask, NULL);
}
