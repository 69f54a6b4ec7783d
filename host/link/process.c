#include "host/link/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "host/link/channel.h"
#include "host/link/io.h"

#define GREETING "devprof-shell-ready"

enum {
    START_SECONDS = 30,
    PROMPT_SECONDS = 300,
    CHECK_INTERVAL_MS = 20,
    BANNER_LIMIT = 1 << 20,
    STDERR_READ_SIZE = 64 << 10, /* all that a pipe holds */
};

typedef struct {
    Channel *channel;
    pid_t pid;
    int stderr_pipe;
} Child;

static void child_read_stderr(Child *child)
{
    char text[STDERR_READ_SIZE];
    const ssize_t got = read(child->stderr_pipe, text, sizeof text);
    if (got > 0)
        channel_add_diagnostics(child->channel, text, got);
    if (got == 0) {
        close(child->stderr_pipe);
        child->stderr_pipe = -1;
    }
}

/* Leaves the child unreaped, so that its id stays safe to signal. */
static bool child_has_exited(const Child *child, int *status)
{
    siginfo_t info = {0};
    if (waitid(P_PID, child->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
        return true;
    if (info.si_pid != 0)
        *status = info.si_status + (info.si_code == CLD_EXITED ? 0 : EXIT_STATUS_SIGNAL_BASE);
    return info.si_pid != 0;
}

/* Owns the child, and may outlive the channel's user. */
static void *child_watch(void *data)
{
    Child *child = data;
    const int exit_event = (int)syscall(SYS_pidfd_open, child->pid, 0);
    int status = EXIT_STATUS_UNKNOWN;
    for (bool exited = false; !exited;) {
        struct pollfd fds[] = {{child->stderr_pipe, POLLIN, 0}, {exit_event, POLLIN, 0}};
        poll(fds, G_N_ELEMENTS(fds), exit_event < 0 ? CHECK_INTERVAL_MS : -1);
        exited = child_has_exited(child, &status);
        child_read_stderr(child);
    }
    channel_end(child->channel, status);
    waitpid(child->pid, NULL, 0);
    close(exit_event);
    close(child->stderr_pipe);
    channel_unref(child->channel);
    g_free(child);
    return NULL;
}

/* Returns 0 or an errno. */
static int spawn(const char *const *argv, int stream, int stderr_pipe, pid_t *pid)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, stream, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, stream, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, stderr_pipe, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);

    const int failure = posix_spawnp(pid, argv[0], &files, &attributes, (char **)argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

static Channel *start(const char *const *argv, pid_t *pid, GError **error)
{
    g_autoptr(Channel) channel = channel_new(error);
    if (!channel)
        return NULL;
    int stderr_pipe[2] = {-1, -1};
    const int failure = pipe2(stderr_pipe, O_CLOEXEC) == 0
                            ? spawn(argv, channel_far_end(channel), stderr_pipe[1], pid)
                            : errno;
    close(stderr_pipe[1]);
    if (failure != 0) {
        close(stderr_pipe[0]);
        error_set(error, STATUS_NO_DEVICE, "cannot run %s: %s", argv[0], g_strerror(failure));
        return NULL;
    }
    fcntl(stderr_pipe[0], F_SETFL, O_NONBLOCK);
    channel_set_process(channel, *pid);
    Child *child = g_new(Child, 1);
    *child = (Child){channel_ref(channel), *pid, stderr_pipe[0]};
    g_thread_unref(io_thread_new("child", child_watch, child));
    return g_steal_pointer(&channel);
}

Channel *process_run(const char *const *argv, GError **error)
{
    pid_t pid = 0;
    return start(argv, &pid, error);
}

/* A launcher on its way to a shell. */
typedef struct {
    pid_t pid;
    int socket;
    int64_t deadline;
    GString *printed;
    int terminal; /* -1 unless it is lent to the launcher */
    struct termios terminal_modes;
} Login;

/* The kernel stops a background process that touches the terminal. Like a shell's `fg`, this gives
 * it the terminal and lets it go on. */
static void login_lend_terminal_if_wanted(Login *login)
{
    siginfo_t info = {0};
    if (waitid(P_PID, login->pid, &info, WSTOPPED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0)
        return;
    /* Ctrl-Z at the prompt would leave the terminal with nobody. */
    if (login->terminal >= 0) {
        killpg(login->pid, SIGCONT);
        return;
    }
    const int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    /* Not while the terminal is another job's, or another launcher's. */
    if (tcgetpgrp(terminal) != getpgrp() || tcgetattr(terminal, &login->terminal_modes) != 0 ||
        tcsetpgrp(terminal, login->pid) != 0) {
        close(terminal);
        return;
    }
    login->terminal = terminal;
    login->deadline = deadline_in_seconds(PROMPT_SECONDS);
    killpg(login->pid, SIGCONT);
}

static void login_reclaim_terminal(Login *login)
{
    if (login->terminal < 0)
        return;
    sigset_t blocked;
    sigset_t saved;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &blocked, &saved);
    tcsetpgrp(login->terminal, getpgrp());
    tcsetattr(login->terminal, TCSANOW, &login->terminal_modes);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    close(login->terminal);
}

typedef enum {
    LOGIN_READY,
    LOGIN_ENDED,
    LOGIN_STUCK
} LoginOutcome;

/* Reads a byte at a time, since what follows the greeting is the command's. */
static LoginOutcome login_await_greeting(Login *login)
{
    GString *printed = login->printed;
    while (deadline_remaining_ms(login->deadline) > 0 && printed->len < BANNER_LIMIT) {
        char byte = 0;
        const ssize_t got = read(login->socket, &byte, 1);
        if (got == 0 || (got < 0 && !io_would_block()))
            return LOGIN_ENDED;
        if (got < 0 && !io_wait(login->socket, POLLIN, deadline_in_ms(CHECK_INTERVAL_MS)))
            login_lend_terminal_if_wanted(login);
        if (byte == '\n' && g_str_has_suffix(printed->str, GREETING))
            return LOGIN_READY;
        if (byte != '\0' && byte != '\r')
            g_string_append_c(printed, byte);
    }
    killpg(login->pid, SIGKILL);
    return LOGIN_STUCK;
}

Channel *process_run_through(const char *const *launcher, const char *device, const char *command,
                             GError **error)
{
    g_autofree char *line = g_strconcat("echo " GREETING "; ", command, NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)launcher);
    g_strv_builder_add(builder, line);
    g_auto(GStrv) argv = g_strv_builder_end(builder);

    g_autoptr(GString) printed = g_string_new(NULL);
    Login login = {
        .deadline = deadline_in_seconds(START_SECONDS), .printed = printed, .terminal = -1};
    g_autoptr(Channel) channel = start((const char *const *)argv, &login.pid, error);
    if (!channel)
        return NULL;
    login.socket = channel_socket(channel);
    const LoginOutcome outcome = login_await_greeting(&login);
    login_reclaim_terminal(&login);
    if (outcome == LOGIN_READY)
        return g_steal_pointer(&channel);

    g_autofree char *complaint = channel_diagnostics(channel);
    const char *advice = outcome == LOGIN_STUCK
                             ? "no shell started in time; check the connection"
                             : "the command ended without running the shell line that it was "
                               "given as its last argument";
    error_set(error, STATUS_NO_DEVICE, "cannot reach %s: %s", device,
              *complaint ? complaint : advice);
    return NULL;
}
